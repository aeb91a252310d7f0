"""Runs a command as two workers, and prints each one's output. Run it in its own network."""

import json
import os
import subprocess
import sys

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
cluster = {"worker": ["127.0.0.1:20001", "127.0.0.1:20002"]}
workers = [
    subprocess.Popen(
        [sys.executable, *sys.argv[1:], f"out-{index}"],
        env={
            **{name: value for name, value in os.environ.items() if "proxy" not in name.lower()},
            "TF_CONFIG": json.dumps(
                {"cluster": cluster, "task": {"type": "worker", "index": index}}
            ),
        },
        stdout=subprocess.PIPE,
        text=True,
    )
    for index in range(2)
]
try:
    print(json.dumps([json.loads(worker.communicate(timeout=300)[0]) for worker in workers]))
finally:
    for worker in workers:
        worker.kill()  # Workers survive SIGTERM.
