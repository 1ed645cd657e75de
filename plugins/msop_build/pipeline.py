"""Run a build: take the images through each stage in turn, and write the task."""

import asyncio
import logging
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from copy import copy
from functools import partial

import numpy as np

import msop_harness
from msop_harness.api import JSON, Context, Image, InputError, Sample, SampleContent, SampleFailed, Unsupported

from .flags import Flags
from .output.drafts import DraftSample, is_usable, revived
from .output.export import export
from .output.folder import Folder
from .stages import images, labelling, schemas, similarity
from .stages.asking import Asker
from .stages.embedding import Embeddings
from .stages.jobs import Job, run_stage
from .stages.similarity import Vectors

_SHOWN = 3
log = logging.getLogger("msop_harness.build")


async def run(flags: Flags, context: Context) -> int:
    async with AsyncExitStack() as stack:
        opening = partial(msop_harness.open_model, cache_dir=context.cache_dir, concurrency=flags.concurrency)
        model = await stack.enter_async_context(opening(flags.model, max_cost=flags.max_cost))
        writer = Asker(model)
        critic = None if flags.critic == "none" else writer
        if flags.critic not in (None, "none", flags.model):
            critic = Asker(await stack.enter_async_context(opening(flags.critic, max_cost=model)))
        build = Build(flags, context, writer, critic)
        steps: dict[str, Callable[[], Awaitable[None]]] = {
            "images": build.images,
            "captions": partial(build.for_each_draft, "captions", partial(labelling.caption, writer)),
            "schemas": build.schemas,
            "intents": build.intents,
            "targets": build.targets,
            "labels": partial(
                build.for_each_draft, "labels", partial(labelling.labels, writer), "schema", "instruction", "targets"
            ),
        }
        for stage, step in steps.items():
            await step()
            if stage == flags.until:
                print(f"Stopped after '{stage}'. The results so far are in {build.folder.stages}.")
                break
        else:
            build.finish()
    if spent := sum(asker.spent for asker in {writer, critic} if asker):
        log.info("This run spent $%.4f.", spent)
    return build.exit_status()


class Build:
    def __init__(self, flags: Flags, context: Context, writer: Asker, critic: Asker | None) -> None:
        self.flags, self.context, self.writer, self.critic = flags, context, writer, critic
        self.folder = Folder(flags.output)
        self.folder.open_if_built()
        self.files = images.draw(images.find(flags.images, flags.output), flags.limit, flags.seed, self.folder)
        self.offered = schemas.read_offered(flags.schemas) if flags.schemas else []
        self.read_text = None if flags.ocr == "none" else context.ocr(flags.ocr)
        embedder = context.embedder(flags.embedder)
        self.decisions = self.folder.decisions()
        self.folder.create()
        self.image_embeddings = self.text_embeddings = Embeddings(embedder, self.folder)
        self.drafts: list[DraftSample] = []
        self.pages: dict[str, tuple[Image, ...]] = {}
        self.vectors: dict[str, Vectors] = {}

    @property
    def usable(self) -> list[DraftSample]:
        return [draft for draft in self.drafts if is_usable(draft)]

    @property
    def unreviewed(self) -> list[DraftSample]:
        """Return the drafts that a model may be asked about. A reviewed sample is never asked about again."""
        return [draft for draft in self.usable if draft["id"] not in self.decisions]

    def _pages(self, draft: DraftSample) -> list[Image]:
        return list(map(copy, self.pages[draft["id"]]))

    def _stacked(self, drafts: Sequence[DraftSample]) -> Vectors:
        return np.array([self.vectors[draft["id"]] for draft in drafts])

    async def images(self) -> None:
        """Do all the work that needs no model, so that its faults are found before a model is paid."""
        earlier = {draft["id"]: draft for draft in self.folder.drafts() if draft["id"] in self.decisions}
        for name, review in self.decisions.items():
            self.drafts.append(revived(earlier.get(name, {})) | {"id": name, "image": review["sample"]["image"]})
        # The originals are asked about, so that cached answers depend on no detail of how they are copied.
        originals = [{"id": name, "image": str(path.absolute())} for name, path in self.files.items()]
        self.pages = images.pages_of(originals, self.folder, self.context)
        reviewed = images.pages_of(self.drafts, self.folder, self.context) if self.drafts else {}
        for name, path in self.files.items():
            draft = images.take_in(name, path, self.pages[name], self.folder)
            if name not in self.decisions:
                self.drafts.append(draft)
            elif draft["image"] != self.decisions[name]["sample"]["image"]:
                log.warning("%s has changed since its review, whose picture is kept. Rename it to add it.", path)
        self.pages |= reviewed
        await self._read_images()
        usable = self.usable
        try:
            vectors = await self.image_embeddings.of_images(
                [d["image"] for d in usable], [self.pages[d["id"]] for d in usable]
            )
        except Unsupported as error:
            raise InputError(f"--embedder: {error}. Give another.") from None
        self.vectors = {draft["id"]: vector for draft, vector in zip(usable, vectors, strict=True)}
        self._drop_duplicates(usable, vectors)
        if len(self.offered) > 1:
            await self._embed_schemas()
        self.image_embeddings.close()

    async def _read_images(self) -> None:
        async def read(draft: DraftSample) -> DraftSample:
            pages = self._pages(draft)
            await asyncio.sleep(0)  # Ctrl-C takes effect here.
            try:
                for page in pages:
                    page.open(64)
                if "ocr_text" in draft or not self.read_text:
                    return {}
                return {"ocr_text": self.read_text(Sample(id=draft["id"], targets=(), images=tuple(pages)))}
            except InputError as error:
                raise InputError(f"{error}\nTo build without OCR, give --ocr none.") from None
            except SampleFailed as error:
                reason = str(error).removeprefix(f"{pages[0].name}: ")
                return {"dropped": {"stage": "images", "kind": "the image cannot be read", "reason": reason}}

        jobs = [Job([d], [d["image"], d.get("ocr_text"), self.flags.ocr], partial(read, d)) for d in self.unreviewed]
        await run_stage(self.folder, "images", jobs, 1)
        for draft in (draft for draft in self.drafts if "dropped" in draft):
            log.warning("%s is dropped: %s", self.files[draft["id"]], draft["dropped"]["reason"])

    def _drop_duplicates(self, drafts: Sequence[DraftSample], vectors: Vectors) -> None:
        contents = [
            SampleContent(
                Sample(id=draft["id"], targets=(), images=self.pages[draft["id"]], text=draft.get("ocr_text"))
            )
            for draft in drafts
        ]

        def same(a: int, b: int) -> bool:
            """A document is not dropped because another is its first page."""
            are_as_long = len(self.pages[drafts[a]["id"]]) == len(self.pages[drafts[b]["id"]])
            return are_as_long and any(contents[b].copies([contents[a]]))

        for later, earlier in similarity.duplicates(vectors, same).items():
            if drafts[later]["id"] not in self.decisions:
                reason = f"it repeats {drafts[earlier]['id']}"
                drafts[later]["dropped"] = {"stage": "images", "kind": "near-duplicate", "reason": reason}

    async def _embed_schemas(self) -> None:
        summaries = [each.summary for each in self.offered]
        try:
            self.schema_vectors = await self.image_embeddings.of_texts(summaries)
        except Unsupported:
            self.text_embeddings = Embeddings(self.context.embedder(self.flags.text_embedder), self.folder)
            try:
                self.schema_vectors = await self.text_embeddings.of_texts(summaries)
            except Unsupported as error:
                raise InputError(f"--text-embedder: {error}. Give another.") from None

    async def for_each_draft(
        self,
        stage: str,
        make: Callable[[DraftSample, Sequence[Image]], Awaitable[DraftSample]],
        *keys: str,
        more: JSON = None,
    ) -> None:
        """Run `make` on each unreviewed draft, unless its image, its `keys`, `more` and the model are as they were."""

        def job(draft: DraftSample) -> Job:
            inputs = [self.writer.model.fingerprint, draft["image"], [draft.get(key) for key in keys], more]
            return Job([draft], inputs, lambda: make(draft, self._pages(draft)))

        await self._run(stage, list(map(job, self.unreviewed)))

    async def _run(self, stage: str, jobs: Sequence[Job]) -> None:
        await run_stage(self.folder, stage, jobs, self.writer.model.concurrency)

    async def schemas(self) -> None:
        drafts = self.unreviewed
        if len(self.offered) == 1:
            for draft in drafts:
                draft |= {
                    "schema": self.offered[0].schema,
                    "schema_origin": {"how": "given", "file": self.offered[0].name},
                }
        elif drafts:
            await self._run("schemas", await self._picking_jobs(drafts) if self.offered else self._writing_jobs(drafts))

    async def _picking_jobs(self, drafts: Sequence[DraftSample]) -> list[Job]:
        """Rank the schemas by their cosine with the caption, plus that with the image if one embedder takes both."""
        queries = await self.text_embeddings.of_texts([draft["caption"] or "An image." for draft in drafts])
        self.text_embeddings.close()
        if self.text_embeddings is self.image_embeddings:
            queries = queries + self._stacked(drafts)

        def job(draft: DraftSample, query: Vectors) -> Job:
            order = np.argsort(-(self.schema_vectors @ query), kind="stable")[: self.flags.candidates]
            best = [self.offered[place] for place in order]
            inputs = [self.writer.model.fingerprint, draft["image"], draft["caption"], [vars(each) for each in best]]
            return Job([draft], inputs, lambda: schemas.pick(self.writer, draft, self._pages(draft), best))

        return list(map(job, drafts, queries))

    def _writing_jobs(self, drafts: Sequence[DraftSample]) -> list[Job]:
        """Images that got a schema in an earlier build keep their group, whatever has been added or reviewed since."""
        known: dict[tuple[str, ...], list[DraftSample]] = {}
        before = {draft["id"]: draft for draft in self.folder.drafts()}
        present = {draft["id"]: draft for draft in self.usable}
        loose = []
        for draft in drafts:
            group = before.get(draft["id"], {}).get("schema_origin", {}).get("group")
            if group and present.keys() >= set(group):
                known.setdefault(tuple(group), []).append(draft)
            else:
                loose.append(draft)
        for places in similarity.groups(self._stacked(loose)):
            known[tuple(loose[place]["id"] for place in places)] = [loose[place] for place in places]

        def job(names: tuple[str, ...], members: list[DraftSample]) -> Job:
            inputs = [self.writer.model.fingerprint, [present[name]["image"] for name in names]]
            return Job(
                members, inputs, lambda: schemas.write(self.writer, names, [self._pages(present[n])[0] for n in names])
            )

        return [job(*pair) for pair in known.items()]

    async def intents(self) -> None:
        for draft in self.unreviewed:
            draft |= labelling.persona(draft["id"], self.flags.seed)
        await self.for_each_draft(
            "intents", partial(labelling.intent, self.writer), "caption", "schema", "persona", "style"
        )

    async def targets(self) -> None:
        make = partial(labelling.target, self.writer, self.critic)
        await self.for_each_draft(
            "targets", make, "schema", "instruction", "ocr_text", more=self.critic and self.critic.model.fingerprint
        )
        for draft in self.unreviewed:
            draft |= labelling.without_hints(draft)

    def finish(self) -> None:
        flags, folder = self.flags, self.folder
        rule = {"train": flags.train, "similar": flags.similar, "seed": flags.seed}
        with folder.lock:
            earlier = folder.drafts() if folder.record().get("split") == rule else []
            sides = {draft["id"]: draft["side"] for draft in earlier if "side" in draft}
            if flags.train:
                sides |= self._split(self.usable, sides)
            for draft in self.drafts:
                draft.pop("side", None)
                if draft["id"] in sides:
                    draft["side"] = sides[draft["id"]]
            folder.write_drafts(sorted(self.drafts, key=lambda draft: draft["id"]))
            used = {"writer": self.writer.model.identity, "critic": self.critic and self.critic.model.identity}
            used |= {"embedder": dict(self.image_embeddings.embedder.identity), "OCR": {"name": self.flags.ocr}}
            if self.text_embeddings is not self.image_embeddings:
                used["text embedder"] = dict(self.text_embeddings.embedder.identity)
            folder.update_record({"split": rule, "models": used, "version": msop_harness.__version__})
            self.counts = export(folder, after_build=True)
        task = shlex.quote(str(folder.path / "task.yaml"))
        print(f"{self.counts}. {folder.path / 'README.md'} is the data card.")
        if self.counts.test:
            print(f"  msop-harness build review {shlex.quote(str(folder.path))}\n  msop-harness check --tasks {task}")

    def _split(self, drafts: Sequence[DraftSample], earlier: dict[str, str]) -> dict[str, str]:
        flags, names = self.flags, [draft["id"] for draft in drafts]
        sides = similarity.split(names, self._stacked(drafts), flags.train, flags.similar, flags.seed, earlier)
        count = max(len(names), 1)
        share = list(sides.values()).count("train") / count
        if abs(share - flags.train) > 0.1 + 1 / count:
            log.warning("`train` has %.0f%%, as similar images stay together. Raise --similar.", 100 * share)
        return sides

    def exit_status(self) -> int:
        waiting = [draft for draft in self.drafts if "waiting" in draft]
        for draft in waiting[:_SHOWN]:
            log.warning("%s, %s: %s", draft["id"], draft["waiting"]["stage"], draft["waiting"]["reason"])
        if waiting:
            log.error("%d images got no answer. To ask again for those, run the same command.", len(waiting))
        elif not self.flags.until and not self.counts.test:
            log.error("No sample is left to test. The data card says why each was dropped.")
            return 1
        return 1 if waiting else 0
