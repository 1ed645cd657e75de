"""`data prepare so_bench`. Each file appears whole or not at all, so a killed run is continued by the next."""

import io
import json
import logging
import shutil
import zipfile
from pathlib import Path, PurePosixPath

from rich.console import Console
from rich.progress import DownloadColumn, Progress, TextColumn, TransferSpeedColumn

from msop_harness.api import JSON, Fatal, InputError, atomic_path, suggestion

from .facts import COMMIT, DOMAINS, RECORD, SCRIPT
from .labels import has_labels, read_labels
from .origins import ORIGINS, REPOSITORY, Download
from .remote import Unavailable, Web

log = logging.getLogger("msop_harness.so_bench")


def prepare(folder: Path, domains: list[str], mirror: str | None, *, dry_run: bool) -> int:
    for domain in domains:
        if domain not in DOMAINS:
            raise InputError(f"--domain {domain!r} is unknown. {suggestion(domain, DOMAINS)}")
    preparation = Preparation(folder, mirror)
    try:
        preparation.fetch_labels()
        preparation.fetch_script()
        return preparation.fetch_images(
            [source for domain in dict.fromkeys(domains) for source in DOMAINS[domain]], dry_run
        )
    finally:
        shutil.rmtree(preparation.scratch, ignore_errors=True)


class Preparation:
    def __init__(self, folder: Path, mirror: str | None) -> None:
        self.folder = folder
        self.scratch = folder / ".partial"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        self.web = Web(mirror)
        try:
            self.record: dict[str, JSON] = json.loads((folder / RECORD).read_bytes())
        except (FileNotFoundError, ValueError):
            self.record = {}

    def fetch_labels(self) -> None:
        if has_labels(self.folder):
            return
        url = f"{REPOSITORY}/data/labels.zip"
        try:
            data = self.web.read(self.web.file(url))
            if data.startswith(b"version https://git-lfs"):
                data = self.web.read(
                    self.web.file(url.replace("raw.githubusercontent.com", "media.githubusercontent.com/media"))
                )
            archive = zipfile.ZipFile(io.BytesIO(data))
        except Exception as error:
            raise Fatal(f"The labels could not be fetched: {error}. By hand: save {url} in {self.folder}") from None
        (unpacked := self.scratch / "labels").mkdir()
        for name in archive.namelist():
            base = PurePosixPath(name.replace("\\", "/")).name
            if name.endswith(".json") and "__MACOSX/" not in name and not base.startswith("._") and ":" not in base:
                with (unpacked / base).open("xb") as file:
                    file.write(archive.read(name))
        self._note("labels", {"revision": COMMIT})
        unpacked.rename(self.folder / "labels")

    def fetch_script(self) -> None:
        """The script's folder in the repository is not certain, so the likely ones are tried."""
        if (self.folder / SCRIPT).exists():
            return
        why = "it is not where we expect it"
        for place in ("", "data/", "scripts/"):
            try:
                self._write(SCRIPT, self.web.read(self.web.file(f"{REPOSITORY}/{place}{SCRIPT}")))
                return
            except Unavailable:
                continue
            except Exception as error:
                why = str(error)
                break
        log.warning("%s was not fetched (%s). Until it is in %s, runs use our own wording.", SCRIPT, why, self.folder)

    def fetch_images(self, sources: list[str], dry_run: bool) -> int:
        named: dict[str, set[str]] = {source: set() for source in sources}
        for label in read_labels(self.folder):
            if isinstance(label, InputError):
                log.warning("%s", label)
            elif label and label.source in named:
                named[label.source].add(label.image.partition("/")[2])
        downloads, faults = {}, {}
        for source in sources:
            size = "nothing to fetch"
            if wanted := self._lacking(source, named[source]):
                origin, revision = ORIGINS[source], self.record.get(source, {}).get("revision")
                try:
                    downloads[source] = origin.plan(self.web, origin.home, wanted, revision)
                    size = f"{len(wanted)} to fetch, at most {downloads[source].most_bytes / 1e6:,.1f} MB"
                except Exception as error:  # One source's fault, of whatever kind, must not stop the others.
                    faults[source], size = f"{type(error).__name__}: {error}", "its host did not answer"
            print(f"{source:<15} {len(named[source]):>4} images, {size}")
        print(f"At most {sum(each.most_bytes for each in downloads.values()) / 1e6:,.1f} MB to download.", flush=True)
        if dry_run:
            return int(self._report_missing({source: named[source] for source in faults}, faults) > 0)
        for source, download in downloads.items():
            try:
                self._download(source, download)
            except Exception as error:
                faults[source] = f"{type(error).__name__}: {error}"
        missing, total = self._report_missing(named, faults), sum(map(len, named.values()))
        print(f"{total - missing} of {total} images are in {self.folder}")
        return int(missing > 0)

    def _report_missing(self, named: dict[str, set[str]], faults: dict[str, str]) -> int:
        """Log the cure for each source that lacks images, and return how many images are missing in all."""
        total = 0
        for source, paths in named.items():
            if missing := len(self._lacking(source, paths)):
                total += missing
                origin = ORIGINS[source]
                home = origin.home if "://" in origin.home else f"the hub data set {origin.home}"
                log.error(
                    "%s lacks %d of its images (%s). Run this again, or by hand: fetch %s, and %s.",
                    source, missing, faults.get(source, "its host does not have them"),
                    home, origin.by_hand.format(folder=self.folder / source),
                )  # fmt: skip
        return total

    def _lacking(self, source: str, paths: set[str]) -> set[str]:
        return {path for path in paths if not (self.folder / source / path).is_file()}

    def _download(self, source: str, download: Download) -> None:
        columns = (TextColumn("{task.description}"), DownloadColumn(), TransferSpeedColumn())
        with Progress(*columns, console=Console(stderr=True)) as progress:
            bar = progress.add_task(source, total=download.most_bytes)
            self.web.on_bytes = lambda count: progress.advance(bar, count)
            for count, (path, data) in enumerate(download.files, 1):
                self._note(source, {"from": ORIGINS[source].home} | download.facts)
                self._write(f"{source}/{path}", data)
                progress.update(bar, description=f"{source}: {count} images")

    def _note(self, name: str, facts: JSON) -> None:
        """Record the facts before the files that they describe, so that a continued run takes the same revision."""
        if self.record.get(name) != facts:
            self.record[name] = facts
            self._write(RECORD, json.dumps(self.record, indent=1, sort_keys=True).encode())

    def _write(self, name: str, data: bytes) -> None:
        with atomic_path(self.folder / name) as partial:
            partial.write_bytes(data)
