"""Deletes by filters. Retention drops whole partitions, and an erasure rewrites shards.

An erasure keeps what it has found in each shard. So when another commit comes first, it reads only
the shards that this commit has brought, and tries again.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..errors import ConflictError, InvalidError
from ..format.documents import Json
from ..stores.store import Store
from ..table import filters, labels
from ..table.commit import Commit
from ..table.labels import Label
from ..table.manifest import Manifest
from ..table.operations import Rewrite, Scope
from ..table.settings import WriteSettings
from ..table.shards import Shard
from ..table.versions import ExpiredError, find_manifest, whole_manifest
from ..table.writer import Job
from . import deletion_tasks, rewrites
from .local import on_threads
from .plans import Plan, Runner, results

_ONLY_ADD_ROWS = ("append", "compact", "tag", "untag")
_MOST_BYTES_CAUGHT_UP_HERE = 128 << 20  # since a Spark job would take longer than the next append


def delete(
    store: Store, wanted: Any, keep_tagged: bool, settings: WriteSettings, runner: Runner
) -> Manifest:
    source, search = find_manifest(store, None), _Search(wanted, runner)
    scope = search.scope(source)
    if set(filters.columns_of(scope.conditions)) <= set(scope.partition_by):
        retention = replace(Rewrite.of("delete", source), dropped=scope)
        if not any(scope.covers(shard.partition) for shard in source.listed_shards()):
            return source
        return Commit(store, settings).change(source, lambda _: retention)
    erasure = _Erasure(search, keep_tagged)
    erasure.check_tags(source)
    is_matched = bool(search.matched(source))
    if not is_matched or labels.texts_of(source.described_schema):
        is_matched |= erasure.search_older_versions(source)
    if not is_matched:
        return source
    work = erasure.operation
    return Commit(store, settings).change(source, lambda job: work(job, source), catch_up=work)


class _Search:
    """Finds the shards that hold a match, in any version, and reads none twice."""

    def __init__(self, wanted: Any, runner: Runner) -> None:
        self._wanted, self._runner = filters.reusable(wanted), runner
        self._scopes: dict[object, Scope] = {}
        self._has_match: dict[object, dict[Shard, bool]] = {}  # by the conditions
        self.is_catching_up = False

    def scope(self, manifest: Manifest, is_old: bool = False) -> Scope:
        """Parses the filters for a version. In an old one, a filter that does not fit holds."""
        columns = manifest.described_schema.fields.items()  # Spark's field tells how text compares
        types = [
            (n, str(c) if c.fields else c.kind, c.dtype, c.kind == "text" and str(c.spark))
            for n, c in columns
        ]
        if (key := (*types, *manifest.partition_by)) not in self._scopes:
            try:
                conditions = filters.parse(self._wanted, manifest)
            except InvalidError:
                if not is_old:
                    raise
                return Scope(manifest.partition_by, filters.parse_loosely(self._wanted, manifest))
            if not conditions:
                raise InvalidError("delete needs filters that say which rows are to go")
            self._scopes[key] = Scope(manifest.partition_by, conditions)
        return self._scopes[key]

    def matched(self, manifest: Manifest, is_old: bool = False) -> list[Shard]:
        """The shards of a version that hold a matching row."""
        scope, shards = self.scope(manifest, is_old), manifest.listed_shards()
        known = self._has_match.setdefault(scope.conditions, {})
        left = {shard: scope.left(shard.partition) for shard in shards if shard not in known}
        unread = [shard for shard in left if left[shard]]
        plan = deletion_tasks.plan(deletion_tasks.find_matches, manifest, scope, unread)
        known |= {shard: left[shard] is not None for shard in left} | self.run(plan, unread)
        return [shard for shard in shards if known[shard]]

    def run(self, plan: Plan, shards: Sequence[Shard]) -> dict[Shard, Any]:
        """Runs a plan for these shards, and gives the result of each."""
        is_small = self.is_catching_up and plan.bytes <= _MOST_BYTES_CAUGHT_UP_HERE
        found = results(plan, on_threads if is_small else self._runner) if shards else ()
        return dict(zip(shards, (r for result in found for r in result["shards"]), strict=True))


class _Erasure:
    """A delete that looks at other columns than those of the partitions."""

    def __init__(self, search: _Search, keep_tagged: bool) -> None:
        self._search, self._keep_tagged = search, keep_tagged
        self._tagged: dict[int, Manifest] = {}  # the tagged versions that hold no match
        self._scope: Scope | None = None  # under which the shards were rewritten
        self._rewritten: dict[Shard, Json] = {}
        self._going: dict[Shard, set[Label]] = {}  # the labels that its matching rows use
        self._staying: dict[Shard, set[Label]] = {}  # those that its other rows use
        self._sought: dict[Shard, Collection[Label]] = {}  # and those that it was searched for
        self._of_older_rows: set[tuple[Label, str]] = set()  # the labels that those use

    def operation(self, job: Job, manifest: Manifest) -> Rewrite:
        """Does the work that this version still needs, and gives the operation that commits it."""
        search, scope = self._search, self._search.scope(manifest)
        if scope is not self._scope:  # the columns have changed
            self._scope, self._rewritten = scope, {}
        matched = search.matched(manifest)
        blanked = self._labels_to_blank(manifest, matched)
        self.check_tags(manifest, blanked)
        partly = [shard for shard in matched if not scope.covers(shard.partition)]
        if new := [shard for shard in partly if shard not in self._rewritten]:
            plan = deletion_tasks.plan(deletion_tasks.drop_rows, manifest, scope, new)
            plan = replace(plan, held_bytes=max(shard.decoded_bytes for shard in new))
            self._rewritten |= search.run(rewrites.for_job(plan, job), new)
        search.is_catching_up = True
        found = replace(Rewrite.of("delete", manifest), dropped=scope, erases=True, blanked=blanked)
        return rewrites.combined(found, map(self._rewritten.__getitem__, partly))

    def check_tags(self, manifest: Manifest, blanked: Collection[Label] = ()) -> None:
        """Raises if a tagged version may hold a match, or holds a label that is to be blanked."""
        if self._keep_tagged or not manifest.tags:
            return
        texts = labels.texts_of(manifest.described_schema) if blanked else {}
        erased = {(label.path, texts[label]) for label in blanked}

        def holds_any(version: int) -> bool:
            if version not in self._tagged:
                tagged = _version_unless_freed(manifest, version)
                if tagged is None or self._search.matched(tagged, is_old=True):
                    return tagged is not None
                self._tagged[version] = tagged
            held = labels.texts_of(self._tagged[version].described_schema) if erased else {}
            return any((label.path, text) in erased for label, text in held.items())

        if names := [name for name, version in manifest.tags.items() if holds_any(version)]:
            raise ConflictError(
                f"the tags {names} keep versions that may hold these rows or their labels, where "
                "no vacuum frees them, so nothing was deleted; untag them first, or give "
                "keep_tagged=True to leave those versions as they are"
            )

    def search_older_versions(self, manifest: Manifest) -> bool:
        """Whether a restore could bring a match back. It notes the labels of the rows it finds."""
        searched: set[Shard] = set()
        for older in _restorable_versions(manifest):
            matched = [s for s in self._search.matched(older, is_old=True) if s not in searched]
            searched.update(matched)
            texts = labels.texts_of(older.described_schema)
            found = self._find_labels(older, matched if texts else [], texts, is_old=True)
            self._of_older_rows |= {(label, texts[label]) for going, _ in found for label in going}
            if searched and not texts:
                break
        return bool(searched)

    def _labels_to_blank(self, manifest: Manifest, matched: list[Shard]) -> frozenset[Label]:
        """The labels that matching rows use, and no other row does."""
        if not (texts := labels.texts_of(manifest.described_schema)):
            return frozenset()
        new = [shard for shard in matched if shard not in self._going]
        for shard, used in zip(new, self._find_labels(manifest, new, texts), strict=True):
            (self._going[shard], self._staying[shard]), self._sought[shard] = used, texts
        going = {label for label, text in self._of_older_rows if texts.get(label) == text}
        going = going.union(*map(self._going.__getitem__, matched)) & texts.keys()
        going = going.difference(*map(self._staying.__getitem__, matched))
        shards, sought = manifest.listed_shards() if going else [], frozenset(going)
        new = [s for s in shards if not all(label in self._sought.get(s, ()) for label in going)]
        for shard, used in zip(new, self._find_labels(manifest, new, sought), strict=True):
            self._staying[shard], self._sought[shard] = used[1], sought
        return sought.difference(*map(self._staying.__getitem__, shards))

    def _find_labels(
        self,
        manifest: Manifest,
        shards: list[Shard],
        among: Collection[Label],
        is_old: bool = False,
    ) -> list[tuple[set[Label], set[Label]]]:
        """For each shard, the labels `among` these that its matching rows use, and its others."""
        scope, parse = self._search.scope(manifest, is_old), deletion_tasks.parse_labels
        plan = deletion_tasks.plan(deletion_tasks.find_labels, manifest, scope, shards, among)
        return [(parse(go), parse(stay)) for go, stay in self._search.run(plan, shards).values()]


def _restorable_versions(manifest: Manifest) -> Iterator[Manifest]:
    """The older versions that a plain restore can reach, and that may have further rows."""
    commits = list(manifest.history(skip_damage=True))
    start = max((commit["version"] for commit in commits if commit.get("erases")), default=1)
    before = {c["version"] - 1 for c in commits if c["mode"] not in _ONLY_ADD_ROWS}
    tagged, has_expired = set(manifest.tags.values()), False
    for version in sorted(before | tagged, reverse=True):
        if version >= start and (version in tagged or not has_expired):
            older = _version_unless_freed(manifest, version)
            has_expired = has_expired or older is None
            yield from [older] if older else []


def _version_unless_freed(manifest: Manifest, version: int) -> Manifest | None:
    """Another version of the same dataset, or None if a vacuum has freed it."""
    try:
        return whole_manifest(manifest.log.store, version, manifest.log)
    except ExpiredError:
        return None
