"""Reads what the user names: a report, a live file, a folder of either, or a process."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field

from .. import console, procfs
from ..errors import CommandError
from ..json_file import parse_json
from . import folder
from .document import FORMAT, VERSION, Document, parse_report
from .ledger import MAGIC
from .snapshot import Detail, Reader, is_being_made, may_be_running

TEXT_REPORT = b"mcxt report:"
REPORT_LIMIT = 1 << 30


class _NotBegunError(CommandError):
    """A process has made its live file, and is about to fill it."""


@dataclass
class Reading:
    documents: dict[str, Document] = field(default_factory=dict)  # by process ID, or by path
    left_out: dict[str, str] = field(default_factory=dict)  # why, for each that cannot be read

    @property
    def counted(self) -> dict[str, Document]:
        """Those that belong in a total."""
        return {name: each for name, each in self.documents.items() if each["moment"] != "ended"}

    @property
    def dead(self) -> dict[str, Document]:
        return {name: each for name, each in self.documents.items() if each["moment"] == "ended"}

    @property
    def has_dead_apart(self) -> bool:
        """A dead process that is all there is to see is shown in full."""
        return bool(self.dead) and len(self.documents) > 1


def is_pid(source: str) -> bool:
    return source.isascii() and source.isdecimal()


def read_source(
    source: str, with_children: bool, detail: Detail = Detail.SITES, dead_in_full: bool = False
) -> Reading:
    """Gives at least one document, and says on stderr what it left out."""
    if is_pid(source):
        reading = read_live(source, with_children, detail)
    elif os.path.isdir(source):
        reading = _read_folder(source, detail, dead_in_full)
    else:
        reading = Reading(_read_path(source, Reader(detail)))
        if successor := folder.successor_of(source):
            console.say(f"this is the heap from before an exec: the process now has {successor}")
    for reason in reading.left_out.values():
        console.say(f"left out: {reason}")
    if not reading.documents:
        raise CommandError(f"{source} holds no live file or JSON report that can be read")
    return reading


def read_live(source: str, with_children: bool, detail: Detail) -> Reading:
    """A process, or the live files of a folder, which may have none.  The dead have no heaps."""
    if not is_pid(source):
        # systemd removes a RuntimeDirectory= while its service is stopped, which a watch outlasts.
        paths = folder.current_live_files(source) if os.path.exists(source) else []
        return _read_files(paths, detail, Detail.HEADER)
    pid = _process(source)
    if with_children:
        return _read_family(pid, detail)
    return Reading({str(pid): _read_process(pid, Reader(detail))})


def _read_folder(source: str, detail: Detail, dead_in_full: bool) -> Reading:
    # Reports beside live files are most likely snapshots of them, which would count twice.
    paths = folder.current_live_files(source) or folder.files_in(source, "*.json")
    # A server can leave hundreds of dead files, and a list of those needs only their sizes.
    reading = _read_files(paths, detail, detail if dead_in_full else Detail.TOTALS)
    if reading.dead and not reading.has_dead_apart:
        return _read_files(paths, detail, detail)
    return reading


def _process(source: str) -> int:
    number = source.lstrip("0")
    if not number or not os.path.isdir(f"/proc/{number}"):
        advice = (
            f"for the file of that name, write ./{source}"
            if os.path.exists(source)
            else "if it was killed with MCXT_LIVE set, give its live file"
        )
        raise CommandError(f"there is no process {source}: {advice}")
    return procfs.process_of(int(number))


def _read_process(pid: int, reader: Reader) -> Document:
    try:
        document = reader.of_process(pid)
        if document is None:
            from .diagnosis import why_no_live_file  # It imports more than a reading costs.

            raise why_no_live_file(pid)
    except PermissionError as error:
        raise CommandError(
            f"process {pid} is closed to this user: it is another's, or has changed its "
            "privileges. Run this as root, or give its live file"
        ) from error
    except (FileNotFoundError, ProcessLookupError) as error:
        raise CommandError(f"process {pid} ended while it was being read") from error
    return document


def _read_family(root: int, detail: Detail) -> Reading:
    pids = procfs.with_descendants(root)
    reader = Reader(detail, is_one_of_several=len(pids) > 1)
    documents, failures = {}, {}
    for pid in pids:
        console.progress(f"reading process {pid}")
        try:
            documents[str(pid)] = _read_process(pid, reader)
        except CommandError as error:
            # A child that has exited meanwhile holds no memory, so nothing is missing.
            if pid == root or procfs.address_space(pid):
                failures[str(pid)] = error
    if not documents:
        # Below a wrapper, the process that the shim serves is the one to hear about.
        raise min(failures.values(), key=lambda failure: failure.status)
    return Reading(documents, {name: str(error) for name, error in failures.items()})


def _read_files(paths: list[str], detail: Detail, dead_detail: Detail) -> Reading:
    reader = Reader(detail, dead_detail, is_one_of_several=sum(map(may_be_running, paths)) > 1)
    reading = Reading()
    for path in paths:
        try:
            reading.documents.update(_read_path(path, reader))
        except _NotBegunError:
            pass
        except CommandError as error:
            reading.left_out[path] = str(error)
        # A process that has just exited, and removed its file, is neither unreadable nor dead.
        if not os.path.exists(path):
            reading.documents.pop(path, None)
            reading.left_out.pop(path, None)
    return reading


def _read_path(path: str, reader: Reader) -> dict[str, Document]:
    try:
        first, *others = _read_file(path, reader)
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from error
    if not others:
        return {path: first}
    return {f"{path}[{index}]": each for index, each in enumerate((first, *others))}


def _read_file(path: str, reader: Reader) -> list[Document]:
    with open(path, "rb") as file:
        content = file.read(len(MAGIC))
        if content == MAGIC:
            if not file.seekable():
                raise CommandError(f"{path} is a pipe: give the live file itself")
            return [reader.of_file(file, path)]
        if not content.strip(b"\0") and path.endswith(".live"):
            if is_being_made(file):
                raise _NotBegunError(f"{path} is empty: its process is only just starting")
            raise CommandError(f"{path} is empty: its process ended before it wrote anything")
        content += file.read(REPORT_LIMIT)
    if content.startswith(TEXT_REPORT):
        raise CommandError(f"{path} is a text report: give MCXT_STATS a name that ends in .json")
    documents = [parse_json(item, path, FORMAT, VERSION) for item in _items(content)]
    for document in documents:
        parse_report(document, path)
    return documents


def _items(content: bytes) -> list[bytes]:
    """Splits the list that --children saves.  All else is left for parse_json() to judge."""
    with suppress(ValueError, RecursionError):
        items = json.loads(content)
        if isinstance(items, list) and items:
            return [json.dumps(item).encode() for item in items]
    return [content]
