"""Even steps over Gloo. Rank 0 prints a line after a third of them."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
values = torch.zeros(4000)
for step in range(900):
    time.sleep(0.004)
    dist.all_reduce(values)
    if step == 300 and dist.get_rank() == 0:
        print("a third", flush=True)
