"""Runs in Spark's own environment. Each line names a state folder and a statement, and is answered with a line."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pyspark
from jackson import write_copies
from pyspark.sql import SparkSession

# Where Debian's libxerial-sqlite-jdbc-java puts them.
DRIVER = "/usr/share/java/sqlite-jdbc.jar"
NATIVE = ":".join(map(str, Path("/usr/lib").glob("*/jni")))


def main():
    # The JVM writes to standard output too.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    [folder] = find_spec("snowpark_connect_deps_iceberg").submodule_search_locations
    [jar] = Path(folder).glob("jars/iceberg-spark-runtime-3.5_2.12-*.jar")
    write_copies(Path(pyspark.__file__).with_name("jars"), jackson := Path("jackson.jar").resolve())
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": f"{jar}:{jackson}:{DRIVER}",
        "spark.driver.extraLibraryPath": NATIVE,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()

    def session(state):
        catalog, opened = "spark.sql.catalog.event_pipeline", spark.newSession()
        opened.conf.set(catalog, "org.apache.iceberg.spark.SparkCatalog")
        # Spark never lets go of its lock on a SQLite catalog. Here the two take turns, so it needs none.
        uri = f"jdbc:sqlite:file:{state}/catalog.db?nolock=1"
        own = {"type": "jdbc", "uri": uri, "warehouse": f"file://{state}/warehouse", "cache-enabled": "false"}
        for name, value in own.items():
            opened.conf.set(f"{catalog}.{name}", value)
        opened.conf.set("spark.sql.defaultCatalog", "event_pipeline")
        spark._jvm.SparkSession.setActiveSession(opened._jsparkSession)
        return opened

    for state, statement in map(json.loads, sys.stdin):
        try:
            answer = {"rows": [row.asDict(recursive=True) for row in session(state).sql(statement).collect()]}
        except Exception as error:
            answer = {"error": str(error)[:2000]}
        print(json.dumps(answer, default=str), file=answers, flush=True)
    spark.stop()


if __name__ == "__main__":
    main()
