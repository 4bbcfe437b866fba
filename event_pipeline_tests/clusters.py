"""A Dask cluster on the loopback interface, and homes that keep their files in a bucket."""

import os
import signal
from pathlib import Path

from distributed import LocalCluster, WorkerPlugin

LOOPBACK = "127.0.0.1"


def start_cluster(aws_endpoint, folder, workers=2):
    credentials = {"AWS_ACCESS_KEY_ID": "worker", "AWS_SECRET_ACCESS_KEY": "worker", "AWS_DEFAULT_REGION": "us-east-1"}
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host=LOOPBACK,
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        worker_dashboard_address=None,
        local_directory=str(folder),
        memory_limit=0,
        env={**credentials, "AWS_ENDPOINT_URL": aws_endpoint, "AWS_EC2_METADATA_DISABLED": "true"},
    )


def storage_in(bucket, prefix, **catalog):
    """Without a region, pyiceberg would ask AWS for the bucket's."""
    root = f"s3://{bucket.name}/{prefix}"
    where = {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": "us-east-1"}
    return {"archive": f"{root}/archive", "catalog": {"warehouse": f"{root}/warehouse", **where, **catalog}}


def keys(bucket, prefix=""):
    return {f"s3://{bucket.name}/{item.key}" for item in bucket.objects.filter(Prefix=prefix)}


class DiesOnce(WorkerPlugin):
    """The first worker to finish a data file is killed before it can say so."""

    name = "dies once"

    def __init__(self, mark):
        self.mark = str(mark)

    def setup(self, worker):
        from event_pipeline.iceberg.writer import DataWriter

        self.close = close = DataWriter.close

        def close_and_die(writer):
            written = close(writer)
            try:
                with Path(self.mark).open("x") as mark:
                    mark.write(written[0].file_path)
            except FileExistsError:
                return written
            return os.kill(os.getpid(), signal.SIGKILL)

        DataWriter.close = close_and_die

    def teardown(self, worker):
        from event_pipeline.iceberg.writer import DataWriter

        DataWriter.close = self.close
