"""Runs a script on some ranks, which are forks: each would take seconds to import PyTorch itself."""

import os
import runpy
import socket
import sys

import torch._dynamo
import torch.distributed.checkpoint

ranks, sys.argv = int(sys.argv[1]), sys.argv[2:]
listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": str(ranks)}
os.environ["TORCHELASTIC_USE_AGENT_STORE"] = "True"
for rank in range(ranks):
    if os.fork() == 0:
        listener.close()
        os.environ["RANK"] = str(rank)
        runpy.run_path(sys.argv[0], run_name="__main__")
        sys.exit()
store = torch.distributed.TCPStore(
    "127.0.0.1", port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
)
os._exit(any([os.wait()[1] for _ in range(ranks)]))
