"""Brings a tree of SharePoint items up to date."""

from datetime import datetime
from typing import Any
from urllib.parse import quote

from event_pipeline.sources.drive.place import Place
from event_pipeline.sources.drive.transfer import Refused
from event_pipeline.sources.drive.tree import FILE, FOLDER, Item, Tree
from event_pipeline.sources.sharepoint.client import Calls

_FIELDS = "id,name,parentReference,root,folder,file,deleted,size,cTag,eTag,lastModifiedDateTime"
_RESTARTS = 3


def item_path(drive: str, key: str) -> str:
    return f"{drive}/items/{quote(key, safe='!')}"


def versions(entry: dict[str, Any]) -> list[str]:
    """All that name this content, the best first. Only an eTag also changes with a file's name."""
    marks = {
        "hash": (entry.get("file", {}).get("hashes") or {}).get("quickXorHash"),
        "ctag": entry.get("cTag"),
        "etag": entry.get("eTag"),
    }
    return [f"{kind}-{entry.get('size', 0)}-{mark}" for kind, mark in marks.items() if mark]


def update(calls: Calls, drive: str, tree: Tree, place: Place) -> None:
    """Delta covers the whole drive. The tree keeps all its folders, but only the watched files."""
    link = tree.tokens.get(drive, "")
    for _ in range(_RESTARTS):
        if not calls.is_own(link):
            tree.start_over(calls.get(f"{drive}/root?$select=id")["id"])
            link = f"{drive}/root/delta?$select={_FIELDS}"
        unwatched = tree.branches.keys() - tree.complete
        try:
            _read_delta(calls, drive, tree, link)
        except Refused as error:
            if error.status != 410:
                raise
        else:
            reach = place.reach(tree)
            # A folder that is moved in does not bring its files with it.
            if unwatched.isdisjoint(reach.folders):
                break
        link = ""
    else:
        raise Refused("Microsoft Graph keeps asking for a new listing (410). Try again later")
    tree.complete = set(reach.folders)
    for key, item in tree.changed():
        if item and place.parts_of(key, item, reach):
            _settle_version(calls, drive, tree, key, item)


def _read_delta(calls: Calls, drive: str, tree: Tree, link: str) -> None:
    page: dict[str, Any] = {"@odata.nextLink": link}
    while "@odata.nextLink" in page:
        page = calls.get(page["@odata.nextLink"])
        for entry in page.get("value", ()):
            key, item = entry["id"], None
            if "deleted" in entry:
                # If a folder is restored, it counts as moved in.
                item = tree.branches[key]._replace(parent="") if key in tree.branches else None
            elif "root" not in entry and ("folder" in entry or "file" in entry):
                item = _as_item(entry)
            tree.put(key, item)
    tree.tokens[drive] = page["@odata.deltaLink"]


def _as_item(entry: dict[str, Any]) -> Item:
    parent = entry.get("parentReference", {}).get("id", "")
    if "folder" in entry:
        return Item(FOLDER, parent, entry["name"])
    modified = datetime.fromisoformat(entry["lastModifiedDateTime"]).timestamp()
    return Item(FILE, parent, entry["name"], next(iter(versions(entry)), ""), entry.get("size", 0), modified)


def _settle_version(calls: Calls, drive: str, tree: Tree, key: str, item: Item) -> None:
    """Delta may give no hash, or give it late, and it leaves out the cTag that the item itself has."""
    earlier = kept.item.version if (kept := tree.kept(key)) else ""
    if item.version.startswith("hash-") and (not earlier or earlier.startswith("hash-")):
        return
    try:
        entry = calls.get(item_path(drive, key))
    except Refused as error:
        if error.status != 404:
            raise
        tree.put(key, None)
        return
    now = versions(entry)
    tree.put(key, item._replace(version=earlier if earlier in now else now[0], size=entry.get("size", 0)))
