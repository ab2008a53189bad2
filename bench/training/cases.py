"""Each case is a job with a fault, the same job put right, and what the first line should say."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    # A file of programs/ and its arguments.
    faulty: str
    fixed: str
    why: str
    functions: tuple[str, ...]
    ranks: int = 1
    culprit: int | None = None
    # The fix takes the extra work out, where the advice is to share it.
    removes: bool = False


def on_one_gpu() -> list[Case]:
    def case(name: str, steps: int, both: str, fault: str, why: str, function: str) -> Case:
        job = f"train.py {steps} {both}".strip()
        return Case(name, f"{job} {fault}", job, why, (function,))

    loader = "train.py 120 loader"
    return [
        case("slow-loader", 120, "loader", "slow-code", "input", "decode_image"),
        Case("few-workers", f"{loader} slow-code", f"{loader} slow-code workers", "input", ()),
        case("slow-files", 120, "loader", "slow-files", "input", "fetch_file"),
        case("collections", 150, "objects", "collect", "gc", "tidy_up"),
        case("empty-cache", 300, "", "empty-cache", "gpu-idle", "release_memory"),
        case("item", 150, "long prepare", "item", "gpu-idle", "log_loss"),
        case("host-code", 120, "", "augment", "gpu-idle", "augment"),
        case("pageable", 120, "images", "upload", "gpu-idle", "upload"),
        case("checkpoints", 300, "state", "save", "io", "save_checkpoint"),
        Case("jax-shapes", "shapes.py jax 1200", "shapes.py jax 1200 padded", "compile", ()),
        Case("torch-shapes", "shapes.py torch 3000", "shapes.py torch 3000 padded", "compile", ()),
    ]


def among_ranks(ranks: int) -> list[Case]:
    job, last = f"train.py {200 // ranks}", ranks - 1
    pipeline = f"pipeline.py {48 // ranks}"
    model = ("forward", "main")
    rows = [
        ("heavy", f"{job} heavy", job, "imbalance", ("extra_views",), 1),
        ("lengths", f"{job} lengths", f"{job} lengths sorted", "stragglers", model, None),
        ("pipeline", f"{pipeline} uneven", pipeline, "imbalance", ("train_step", "forward"), last),
        ("loader", f"{job} loader slow-code", f"{job} loader", "input", ("decode_image",), last),
        ("collections", f"{job} objects collect", f"{job} objects", "gc", ("tidy_up",), None),
    ]
    return [
        Case(f"{name}-{ranks}", faulty, fixed, why, functions, ranks, culprit, name == "heavy")
        for name, faulty, fixed, why, functions, culprit in rows
    ]


CASES = on_one_gpu() + among_ranks(2) + among_ranks(4)
