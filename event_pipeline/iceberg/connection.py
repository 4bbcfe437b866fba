"""Turns the `storage.catalog` settings into a pyiceberg catalog, and its failures into short messages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.lock_waits.patience import Patience
from event_pipeline.s3_stores import suit_store

if TYPE_CHECKING:
    from pyiceberg.catalog import Catalog

DEFAULT_CATALOG_NAME = "event_pipeline"
HORIZON = "horizon"

_KINDS = ("sql", "rest", "glue", HORIZON)
ROLE = "the Iceberg catalog"
# A process can lose the race to create each of a SQL catalog's two tables.
_OPEN_ATTEMPTS = 3
_CLIENTS = ("requests", "botocore", "sqlalchemy")


class CatalogUnavailable(Unavailable):
    """If a commit was being made, it may or may not have landed."""


def connect(given: Mapping[str, str], patience: Patience) -> Catalog:
    from pyiceberg.catalog import load_catalog
    from sqlalchemy.exc import DatabaseError

    if given.get("type", "sql") not in _KINDS:
        raise PipelineError(f"storage.catalog.type must be one of: {', '.join(_KINDS)}.")
    properties = _with_local_parts(_as_rest(given) if given.get("type") == HORIZON else dict(given))
    suit_store(properties.get("s3.endpoint"))
    name = properties.pop("name", DEFAULT_CATALOG_NAME)
    with explained():
        for attempts_left in reversed(range(_OPEN_ATTEMPTS)):
            try:
                if properties.get("type", "sql") == "sql" and "uri" in properties:
                    _await_tables(properties["uri"], patience)
                return _adapted(load_catalog(name, **properties), patience)
            except DatabaseError:
                if not attempts_left:
                    raise
            except ValueError as error:
                raise PipelineError(f"The catalog cannot be opened: {error}. Check storage.catalog.") from None
    raise AssertionError


@contextmanager
def explained() -> Iterator[None]:
    from pyiceberg.exceptions import CommitFailedException, RESTError

    try:
        yield
    except CommitFailedException:
        raise
    except Exception as error:
        if not isinstance(error, RESTError) and type(error).__module__.partition(".")[0] not in _CLIENTS:
            raise
        cause = str(getattr(error, "orig", None) or error).strip().rstrip(".")
        raise CatalogUnavailable(
            f"The catalog cannot be used: {cause}. Check storage.catalog, or run `event-pipeline doctor`."
        ) from error


def _await_tables(uri: str, patience: Patience) -> None:
    """pyiceberg reads a SQL catalog's tables as it makes its engine, before we can have a say in how that waits."""
    import sqlalchemy as sa

    from event_pipeline.lock_waits.engines import make_patient

    # Any other fault is met again, and explained, when the catalog is opened.
    with suppress(sa.exc.SQLAlchemyError, ImportError):
        engine = make_patient(sa.create_engine(uri, poolclass=sa.NullPool), ROLE, patience)
        with engine.connect() as db:
            db.exec_driver_sql("SELECT 1 FROM iceberg_tables, iceberg_namespace_properties LIMIT 0")


def _adapted(catalog: Catalog, patience: Patience) -> Catalog:
    from pyiceberg.catalog import MetastoreCatalog

    from event_pipeline.iceberg.clock import keep_in_order
    from event_pipeline.iceberg.earlier_schemas import spare_earlier_schemas
    from event_pipeline.iceberg.glue import fit_comments
    from event_pipeline.lock_waits.engines import make_patient

    if engine := getattr(catalog, "engine", None):
        make_patient(engine, ROLE, patience).dispose()
    if isinstance(catalog, MetastoreCatalog):
        spare_earlier_schemas(catalog)
        keep_in_order(catalog)
    if client := getattr(catalog, "glue", None):
        fit_comments(client)
    return catalog


def _as_rest(horizon: Mapping[str, str]) -> dict[str, str]:
    properties = dict(horizon)
    if missing := [name for name in ("account", "database", "role", "credential") if not properties.get(name)]:
        raise PipelineError(f"storage.catalog of type horizon needs: {', '.join(missing)}.")
    account, database, role = (properties.pop(name) for name in ("account", "database", "role"))
    uri = properties.get("uri") or f"https://{account}.snowflakecomputing.com/polaris/api/catalog"
    derived = {"uri": uri, "oauth2-server-uri": f"{uri}/v1/oauth/tokens", "scope": f"session:role:{role}"}
    return derived | {"warehouse": database.upper()} | properties | {"type": "rest"}


def _with_local_parts(properties: dict[str, str]) -> dict[str, str]:
    from sqlalchemy import make_url

    from event_pipeline.iceberg.storage import DurableFileIO, local_warehouse

    # A REST catalog's warehouse is a name.
    if properties.get("type") != "rest" and (warehouse := local_warehouse(properties.get("warehouse", ""))):
        properties["warehouse"] = warehouse
        properties.setdefault("py-io-impl", f"{DurableFileIO.__module__}.{DurableFileIO.__name__}")
    if properties.get("uri", "").startswith("sqlite"):
        url = make_url(properties["uri"])
        if url.database:
            Path(url.database).parent.mkdir(parents=True, exist_ok=True)
    return properties
