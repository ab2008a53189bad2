"""A small training loop. Usage: train.py STEPS [profile | nccl]

With "profile" it prints what torch.profiler counts; with "nccl" it runs under torchrun.
"""

import collections
import contextlib
import json
import sys

import torch
import torch.distributed as dist


def train(steps, distributed):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs, targets = torch.randn(64, 256), torch.randint(10, (64,)).cuda()
    for _ in range(steps):
        with torch.cuda.nvtx.range("forward"):
            loss = torch.nn.functional.cross_entropy(model(inputs.cuda()), targets)
        optimizer.zero_grad()
        loss.backward()
        if distributed:
            gradient = layers[0].weight.grad
            dist.all_reduce(gradient)
            exchange = [(dist.isend, gradient), (dist.irecv, torch.empty_like(gradient))]
            for work in dist.batch_isend_irecv([dist.P2POp(*part, 0) for part in exchange]):
                work.wait()
        optimizer.step()
    return loss.item()


def main():
    steps, mode = int(sys.argv[1]), "".join(sys.argv[2:])
    if mode == "nccl":
        dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
    profiler = contextlib.nullcontext()
    if mode == "profile":
        profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    with profiler:
        loss = train(steps, mode == "nccl")
    events = profiler.events() if mode == "profile" else []
    on_gpu = [event.name for event in events if event.device_type == torch.autograd.DeviceType.CUDA]
    print(json.dumps({"loss": loss, "operations": collections.Counter(on_gpu)}))
    if mode == "nccl":
        dist.destroy_process_group()


main()
