"""Brings a tree of Google Drive items up to date."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from event_pipeline.sources.drive.client import Calls
from event_pipeline.sources.drive.place import Place
from event_pipeline.sources.drive.transfer import CHANGED, Refused
from event_pipeline.sources.drive.tree import FILE, FOLDER, SHORTCUT, Item, Tree

EDITED = "edited-"  # starts the version of a Sheet, which has no checksum

_NATIVE = "application/vnd.google-apps."
_FIELDS = "id,name,mimeType,parents,trashed,driveId,size,md5Checksum,modifiedTime,createdTime,shortcutDetails"
_ALL_DRIVES = {"supportsAllDrives": True, "includeItemsFromAllDrives": True, "pageSize": 1000}
_FOLDERS_A_QUERY = 25
_RESTARTS = 3
_OWN_FEED = ""


def describe(calls: Calls, key: str) -> dict[str, Any]:
    return calls.send(calls.files.get(fileId=key, fields=_FIELDS, supportsAllDrives=True))


def confirm(calls: Calls, key: str, version: str | None) -> None:
    """That the file is still there, and has this version if one is given."""
    item = as_item(describe(calls, key))
    if item is None:
        raise Refused("it was put in the trash after it was listed. Restore it to have it loaded")
    if version not in (None, item.version):
        raise Refused(CHANGED)


def as_item(file: dict[str, Any]) -> Item | None:
    """None for what is in the trash, and for native documents that hold no table."""
    mime, name = file["mimeType"], file["name"]
    if file.get("trashed"):
        return None
    created = datetime.fromisoformat(file["createdTime"]).timestamp()
    item = Item(FOLDER, (file.get("parents") or [""])[0], name, created=created, drive=file.get("driveId", ""))
    if mime == f"{_NATIVE}folder":
        return item
    if mime == f"{_NATIVE}shortcut":
        return item._replace(kind=SHORTCUT, version=file["shortcutDetails"]["targetId"])
    modified = datetime.fromisoformat(file["modifiedTime"]).timestamp()
    if mime == f"{_NATIVE}spreadsheet":
        version = f"{EDITED}{modified:.3f}"
    elif mime.startswith(_NATIVE):
        return None
    else:
        version = f"md5-{file['md5Checksum']}" if "md5Checksum" in file else f"time-{modified:.3f}"
    return item._replace(kind=FILE, version=version, size=int(file.get("size", 0)), modified=modified)


class Update:
    def __init__(self, calls: Calls, tree: Tree, place: Place, follow_shortcuts: bool) -> None:
        self._calls, self._tree, self._place, self._follow_shortcuts = calls, tree, place, follow_shortcuts

    def run(self, folder: str) -> None:
        tree, file = self._tree, describe(self._calls, folder)
        root = as_item(file)
        if file.get("trashed"):
            raise Refused("the folder is in the trash. Restore it, or watch another")
        if root is None or root.kind != FOLDER:
            raise Refused("its id is not a folder's. Use gdrive://FOLDER_ID, or gdrive://FOLDER_ID/NAME for one file")
        is_same = tree.root == file["id"] and tree.branches.get(tree.root, root).drive == root.drive
        if not is_same or not self._catch_up():
            tree.start_over(file["id"])
        tree.put(tree.root, root)
        self._fill()

    def _catch_up(self) -> bool:
        """False if a token is rejected, or an item is now in another drive, whose feed has not been followed."""
        try:
            return all(self._read_changes(drive) for drive in self._tree.tokens)
        except Refused as error:
            if error.status in (400, 404, 410) or error.code == "teamDriveMembershipRequired":
                return False
            raise

    def _read_changes(self, drive: str) -> bool:
        tree = self._tree
        page: dict[str, Any] = {"nextPageToken": tree.tokens[drive]}
        fields = f"nextPageToken,newStartPageToken,changes(fileId,removed,file({_FIELDS}))"
        while token := page.get("nextPageToken"):
            request = self._calls.changes.list(pageToken=token, driveId=drive or None, fields=fields, **_ALL_DRIVES)
            page = self._calls.send(request)
            for change in page.get("changes", ()):
                key, file = change.get("fileId"), change.get("file")
                was = tree.get(key) if key else None
                if file and (was or not tree.complete.isdisjoint(file.get("parents", ()))):
                    self._note(key, file)
                elif was:
                    # One feed calls a file removed that has only moved to another's drive.
                    self._look_up(key)
                if was and (tree.get(key) or was).drive != was.drive:
                    return False
        tree.tokens[drive] = page["newStartPageToken"]
        return True

    def _fill(self) -> None:
        """Read the folders and shortcuts that have come into the tree, and drop what has left it."""
        tree, tried = self._tree, set[str]()
        self._follow(_OWN_FEED)
        while True:
            reach = self._place.reach(tree)
            unread = defaultdict(list)
            for key in sorted(reach.folders.keys() - tree.complete):
                unread[tree.branches[key].drive].append(key)
            targets = {key for key in reach.shortcuts.values() if key not in tried and not tree.get(key)}
            if not unread and not targets:
                break
            for drive, folders in unread.items():
                corpus = {"corpora": "drive", "driveId": drive} if drive and self._follow(drive) else {}
                for start in range(0, len(folders), _FOLDERS_A_QUERY):
                    self._read_folders(folders[start : start + _FOLDERS_A_QUERY], corpus)
            for key in targets:
                self._look_up(key)
                drive = target.drive if (target := tree.get(key)) else _OWN_FEED
                if drive not in tree.tokens and self._follow(drive):
                    self._look_up(key)
            tried |= targets
        tree.complete, kept = set(reach.folders), {tree.root, *reach.shortcuts.values()}
        tree.branches = {key: one for key, one in tree.branches.items() if key in kept or one.parent in tree.complete}

    def _follow(self, drive: str) -> bool:
        """Called before reading, so that no change falls between. Only its members get a shared drive's feed."""
        if drive not in self._tree.tokens:
            request = self._calls.changes.getStartPageToken(driveId=drive or None, supportsAllDrives=True)
            try:
                self._tree.tokens[drive] = self._calls.send(request)["startPageToken"]
            except Refused as error:
                if drive and (error.status == 404 or error.code == "teamDriveMembershipRequired"):
                    return False
                raise
        return True

    def _read_folders(self, folders: list[str], corpus: dict[str, str]) -> None:
        parents = " or ".join(f"'{key}' in parents" for key in folders)
        query = {"q": f"({parents}) and trashed=false", "fields": f"nextPageToken,incompleteSearch,files({_FIELDS})"}
        token, restarts = None, 0
        while True:
            try:
                page = self._calls.send(self._calls.files.list(pageToken=token, **query, **corpus, **_ALL_DRIVES))
            except Refused as error:
                if not token or error.status not in (400, 410) or restarts == _RESTARTS:
                    raise
                token, restarts = None, restarts + 1
                continue
            if page.get("incompleteSearch"):
                if len(folders) == 1:
                    raise Refused("Google Drive searched only part of it (incompleteSearch). Try again later")
                for folder in folders:
                    self._read_folders([folder], corpus)
                return
            for file in page.get("files", ()):
                self._note(file["id"], file)
            if not (token := page.get("nextPageToken")):
                self._tree.complete.update(folders)
                return

    def _look_up(self, key: str) -> None:
        try:
            self._note(key, describe(self._calls, key))
        except Refused as error:
            if error.status != 404 and error.code != "insufficientFilePermissions":
                raise
            self._note(key, None)

    def _note(self, key: str, file: dict[str, Any] | None) -> None:
        item = as_item(file) if file else None
        if item and (item.kind != SHORTCUT or self._follow_shortcuts):
            self._tree.put(key, item)
        else:
            self._tree.put(key, None)
            self._tree.complete.discard(key)
