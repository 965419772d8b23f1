"""A real Ray cluster of two nodes on loopback. It prints its address, and ends with its input."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# Also for the process that joins: without it, Ray takes the machine's outward address.
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


def main(home):
    # Without this file, a head node asks the cloud providers' metadata servers where it runs.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ |= {**ON_LOOPBACK, "HOME": home}
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, object_store_memory=10**8, include_dashboard=False)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(folder)
