import copy
import resource
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice, product

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.testing._internal.distributed.fake_pg  # which registers the backend "fake"
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import ndbridge as nb
import ndbridge.torch
from ndbridge.serializers import deserialize, serialize
from ndbridge.torch import Batches
from support.manual import blocks
from support.releases import in_release
from support.sides import ROOT
from support.signatures import signature

# What PyTorch and torchdata say of themselves.
pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:Sparse invariant", "ignore:'set_vital'"
)


@pytest.fixture(autouse=True)
def no_long_wait_for_a_failed_worker(monkeypatch):
    monkeypatch.setattr("torch.utils.data._utils.MP_STATUS_CHECK_INTERVAL", 0.5)


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    columns = {"n": np.arange(103), "x": sp.eye_array(103, dtype=np.float32)}
    return nb.write(columns, tmp_path_factory.mktemp("rows"), shard_bytes=500)


def numbers(batches):
    return [batch["n"].tolist() for batch in batches]


def loader(batches, workers, kind=DataLoader, **options):
    return kind(batches, batch_size=None, num_workers=workers, **options)


@pytest.mark.parametrize("options", [{}, {"seed": 3, "window": 40}, {"seed": 3, "streams": 4}])
@pytest.mark.parametrize("workers", [0, 1, 3])
def test_the_batches_are_the_same_with_any_number_of_workers(ds, workers, options):
    loaded = loader(Batches(ds, 10, **options), workers)
    assert numbers(loaded) == numbers(ds.batches(10, **options))
    assert len(loaded) == 11


def test_more_workers_than_steps(ds):
    assert numbers(loader(Batches(ds, 100), 3)) == numbers(ds.batches(100))


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_set_epoch(ds, workers, persistent):
    batches = Batches(ds, 10, seed=3, epoch=1, start=30)
    loaded = loader(batches, workers, persistent_workers=persistent)
    for epoch, start in ((1, 30), (2, 0), (3, 0)):
        batches.set_epoch(epoch)
        expected = numbers(ds.batches(10, seed=3, epoch=epoch, start=start))
        assert (len(loaded), numbers(loaded)) == (len(expected), expected)


class Wrapper(torch.utils.data.IterableDataset):
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        yield from self.batches


@pytest.mark.parametrize("wrap", [lambda batches: batches, Wrapper])
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_each_finished_pass_moves_on_to_the_next_epoch(ds, workers, persistent, wrap):
    point = Batches(ds, 10, seed=3, epoch=1).checkpoint_after(3)
    batches = Batches(ds, 10, seed=3, resume=point)
    loaded = loader(wrap(batches), workers, persistent_workers=persistent)
    for epoch, start in ((1, 30), (2, 0), (3, 0)):
        assert numbers(loaded) == numbers(ds.batches(10, seed=3, epoch=epoch, start=start))
    assert batches.epoch == 4


def test_an_epoch_that_is_set_or_unfinished_stays(ds):
    fixed, peeked = Batches(ds, 10, seed=3, epoch=0), Batches(ds, 10, seed=3)
    next(iter(peeked))
    assert numbers(fixed) == numbers(fixed) == numbers(peeked) != numbers(peeked)


def test_a_loader_may_not_deliver_out_of_order(ds):
    with pytest.raises(nb.Error, match="in_order=False"):
        numbers(loader(Wrapper(Batches(ds, 10)), 2, in_order=False))


def test_a_copy_has_an_epoch_of_its_own_which_its_workers_see(ds):
    original = Batches(ds, 10, seed=3)
    batches = copy.deepcopy(original)
    loaded = loader(batches, 1, persistent_workers=True)
    for epoch in range(2):
        batches.set_epoch(epoch)
        assert numbers(loaded) == numbers(ds.batches(10, seed=3, epoch=epoch))
    assert numbers(original) == numbers(ds.batches(10, seed=3))


@contextmanager
def group(rank, world_size, store=None):
    store = store or torch.distributed.HashStore()
    torch.distributed.init_process_group("fake", store=store, rank=rank, world_size=world_size)
    try:
        yield
    finally:
        torch.distributed.destroy_process_group()


def test_the_rank_comes_from_the_group_unless_it_is_given(ds):
    early = Batches(ds, 10, seed=3, drop_last=True)
    ours = numbers(ds.batches(10, seed=3, drop_last=True, rank=1, world_size=2))
    with group(rank=1, world_size=2):
        assert numbers(Batches(ds, 10, seed=3, drop_last=True)) == ours
        assert (numbers(loader(early, 2)), len(early)) == (ours, 5)
        assert numbers(Batches(ds, 10, rank=0, world_size=1)) == numbers(ds.batches(10))


def test_ranks_must_read_one_version(tmp_path, monkeypatch):
    first, store = nb.write({"n": np.arange(9)}, tmp_path), torch.distributed.HashStore()
    second = nb.write({"n": [9]}, tmp_path, mode="append")

    def steps(dataset, rank, **options):
        monkeypatch.setattr("ndbridge.torch.ranks._made", Counter())  # as in a new process
        with group(rank, 3, store):
            return len(Batches(dataset, 3, **options))

    assert steps(first, 0) == steps(nb.open(tmp_path, version=1), 1) == 1  # rank 2 makes none
    with pytest.raises(nb.Error, match=r"rank 1 reads version 2 .* another rank reads version 1"):
        steps(second, 1)
    assert steps(second, 1, world_size=3) == 2


def test_a_spawned_worker_knows_the_subset_the_rank_and_the_epoch(ds):
    part = ds.split([0.8, 0.2], seed=1)[0]
    batches = Batches(part, 10, seed=3, drop_last=True)
    loaded = loader(batches, 1, multiprocessing_context="spawn", persistent_workers=True)
    with group(rank=1, world_size=2):
        for epoch in range(2):
            batches.set_epoch(epoch)
            ours = part.batches(10, seed=3, epoch=epoch, drop_last=True, rank=1, world_size=2)
            assert numbers(loaded) == numbers(ours)


@pytest.mark.parametrize("streams", [None, 12])
def test_ranks_take_equally_many_steps_and_no_batch_is_empty(ds, streams):
    for rows, size, world in product(range(4, 27), (1, 2, 5), (2, 3, 4)):
        options = {"seed": 1, "world_size": world, "streams": streams, "prefetch": 0}
        part = ds.subset(slice(rows))
        ranks = [Batches(part, size, columns=["n"], rank=r, **options) for r in range(world)]
        found = [numbers(rank) for rank in ranks]
        assert len({*map(len, ranks), *map(len, found)}) == 1
        assert all(1 <= len(batch) <= max(size, 2) for rank in found for batch in rank)
        assert sorted(n for rank in found for batch in rank for n in batch) == list(range(rows))


def test_fewer_rows_than_ranks(ds):
    for rank in range(2):
        with pytest.raises(nb.Error, match="left for 2 ranks"):
            Batches(ds.subset([5]), 4, rank=rank, world_size=2)
    assert numbers(Batches(ds.subset([]), 4)) == []


@pytest.mark.parametrize("streams", [None, 6])
def test_a_resume_under_another_world_size(ds, streams):
    def ranks(size, world, **options):
        options |= {"seed": 3, "streams": streams, "world_size": world}
        return [Batches(ds, size, rank=rank, **options) for rank in range(world)]

    first = ranks(17, 2)  # whose last step borrows rows of the one before
    for steps in range(len(first[0]) + 1):
        done = [batch for rank in ranks(17, 2) for batch in numbers(islice(rank, steps))]
        place = {"resume": first[0].checkpoint_after(steps)}
        rest = [batch for rank in ranks(4, 3, **place) for batch in numbers(rank)]
        assert sorted(n for batch in done + rest for n in batch) == list(range(103))


@pytest.mark.parametrize("streams", [None, 4])
@pytest.mark.parametrize("workers", [0, 3])
def test_a_stateful_loader_resumes_after_any_step(ds, workers, streams):
    def fresh(epoch):
        batches = Batches(ds, 17, seed=3, streams=streams, rank=1, world_size=2)
        batches.set_epoch(epoch)
        return loader(batches, workers, StatefulDataLoader)

    first, whole, states = fresh(2), [], []
    for batch in first:
        whole.append(batch["n"].tolist())
        states.append(copy.deepcopy(first.state_dict()))
    assert len(whole) == 4
    for steps, state in enumerate(states, 1):
        second = fresh(2)
        second.load_state_dict(state)
        assert numbers(second) == whole[steps:]
    second.dataset.set_epoch(3)
    assert numbers(second) == numbers(fresh(3)) != whole


def test_a_stateful_loader_resumes_twice_and_reads_no_earlier_row(tmp_path):
    ds = nb.write({"n": np.arange(100)}, tmp_path, shard_bytes=80)
    state, found = {}, []
    for steps in (3, 3, None):
        loaded = loader(Batches(nb.open(tmp_path), 10), 2, StatefulDataLoader)
        loaded.load_state_dict(state)
        found += numbers(islice(loaded, steps))
        state = loaded.state_dict()
        for shard in ds._reader.reader.shards[:1]:
            (tmp_path / shard.path).unlink(missing_ok=True)
    assert found == np.arange(100).reshape(10, 10).tolist()


def test_a_stateful_loader_with_another_batch_size(ds):
    def resumed(workers):
        first = loader(Batches(ds, 10), workers, StatefulDataLoader)
        next(iter(first))
        second = loader(Batches(ds, 50), workers, StatefulDataLoader)
        second.load_state_dict(first.state_dict())
        return numbers(second)

    assert resumed(0) == [list(range(10, 60)), list(range(60, 103))]
    with pytest.raises(nb.Error, match="same batch size"):
        resumed(2)


@pytest.mark.parametrize("workers", [0, 1])
def test_the_state_of_a_stateful_loader_is_checked(ds, workers):
    first = loader(Batches(ds, 10, seed=3), workers, StatefulDataLoader)
    next(iter(first))
    for other, cause in (
        (Batches(ds, 10, seed=4), "seed=3"),
        (Batches(ds.subset(slice(1, None)), 10, seed=3), "another subset"),
    ):
        second = loader(other, workers, StatefulDataLoader)
        second.load_state_dict(first.state_dict())
        with pytest.raises(nb.Error, match=cause):
            numbers(second)


def test_a_state_of_the_second_release_loads(ds):
    batches = iter(Batches(ds, 10, seed=3))
    batches.load_state_dict({"epoch": 2, "start": 30, "rows_per_round": 10})
    assert numbers(batches) == numbers(ds.batches(10, seed=3, epoch=2, start=30))


def test_a_resumed_run_cannot_begin_at_epoch_0(ds):
    batches = Batches(ds, 10, seed=3, resume=Batches(ds, 10, seed=3, epoch=2).checkpoint_after(1))
    assert batches.epoch == 2
    with pytest.raises(nb.Error, match=r"range\(batches.epoch, epochs\)"):
        batches.set_epoch(0)


class Staggered(Batches):
    def __iter__(self):
        time.sleep(0.3 * torch.utils.data.get_worker_info().id)
        return super().__iter__()


def test_the_workers_of_a_pass_agree_on_its_epoch(ds):
    batches = Staggered(ds, 10, seed=3)
    loaded = loader(batches, 2, persistent_workers=True)
    for epoch in range(2):  # with new workers, and with those that persist
        running = iter(loaded)
        first = next(running)
        batches.set_epoch(epoch + 1)
        assert numbers([first, *running]) == numbers(ds.batches(10, seed=3, epoch=epoch))


def test_a_wide_table_needs_few_open_files(tmp_path):
    columns = {f"c{n}": np.arange(64, dtype="fi"[n % 2]) + n for n in range(400)}
    wide = nb.write(columns | {"x": sp.eye_array(64), "flag": np.arange(64) < 5}, tmp_path)
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, before[1]))
    try:
        found = list(loader(Batches(wide, 8), 2))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    for name in [*columns, "flag"]:
        joined = torch.cat([batch[name] for batch in found]).numpy()
        np.testing.assert_array_equal(joined, wide[name], strict=True)
    assert torch.cat([batch["x"] for batch in found]).to_dense().equal(torch.eye(64).double())


@pytest.mark.parametrize("workers", [0, 2])
def test_jagged_lists(tmp_path, workers):
    ids = [[1, 2], [], [0, 3, 3], [2]]
    lists = nb.write({"ids": ids, "words": [["a"], [], [], ["b"]]}, tmp_path)
    found = list(loader(Batches(lists, 2, lists="jagged"), workers))
    assert [row.tolist() for batch in found for row in batch["ids"].unbind()] == ids
    bag = torch.nn.EmbeddingBag.from_pretrained(torch.arange(4.0)[:, None], mode="sum")
    assert [bag(batch["ids"])[:, 0].tolist() for batch in found] == [[3, 0], [6, 2]]
    assert found[1]["ids"].to_padded_tensor(-1).tolist() == [[0, 3, 3], [2, -1, -1]]
    assert isinstance(found[0]["words"], nb.Ragged)
    with pytest.raises(nb.Error, match="jagged"):
        Batches(lists, 2, lists="nested")


@pytest.mark.parametrize("kind", ["mix", "groups", "buckets"])
def test_the_sources_of_rankers_under_ranks_and_workers(tmp_path, kind):
    lists = [[n] * (1 + n % 7) for n in range(90)]
    rows = nb.write({"n": np.arange(90), "q": np.arange(90) // 2, "ids": lists}, tmp_path)
    halves = [rows.subset(slice(30)), rows.subset(slice(30, None))]
    source = {"mix": nb.mix(halves, [0.5, 0.5]), "groups": rows.groups("q"), "buckets": rows}[kind]
    options = {"seed": 3} | ({"bucket_by": "ids"} if source is rows else {})

    def taken(batches, workers):
        return [batch["q"].tolist() for batch in loader(batches, workers)]

    with group(rank=1, world_size=2):
        first = Batches(source, 5, epoch=1, **options)
        whole, point = taken(first, 0), first.checkpoint_after(2)
    second = Batches(source, 5, resume=point, **options)  # before a trainer starts the group
    with group(rank=1, world_size=2):
        assert taken(second, 2) == whole[2:] != []
        second.set_epoch(2)
        assert taken(second, 2) != whole
    if kind == "buckets":
        with pytest.raises(nb.Error, match="world_size"):
            len(second)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_sparse_column_is_a_sparse_tensor(ds, workers):
    weights = torch.arange(103.0)[:, None].requires_grad_()
    for batch in loader(Batches(ds, 10, seed=3), workers):
        assert (batch["x"].is_sparse, batch["x"].dtype) == (True, torch.float32)
        product = torch.nn.functional.linear(batch["x"], weights.T)
        assert product[:, 0].tolist() == batch["n"].tolist()
        product.sum().backward()
    assert weights.grad.eq(1).all()


def test_types(tmp_path):
    columns = {
        "half": np.array([1.5, -2], ml_dtypes.bfloat16),
        "flag": np.array([True, False]),
        "big": np.array([1, 2**63], np.uint64),
        "day": np.array(["1970-01-03", "1970-01-01"], "datetime64[D]"),
        "image": np.arange(8, dtype=np.uint8).reshape(2, 2, 2),
        "blank": sp.csr_array((2, 2**40)),
        "inner": {"a": [1, 2]},
        "text": ["a", "b"],
        "price": [Decimal("1.5"), Decimal("2.5")],
        "ids": [[1], [2, 3]],
        "maybe": [1, None],
    }
    nb.write(columns, tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # as PyTorch warns of an array that is read-only
        (batch,) = loader(Batches(nb.open(tmp_path, masked=["maybe"]), 2), 0)
    tensors = {n: (batch[n].dtype, batch[n].tolist()) for n in list(columns)[:5]}
    assert tensors == {
        "half": (torch.bfloat16, [1.5, -2]),
        "flag": (torch.bool, [True, False]),
        "big": (torch.uint64, [1, 2**63]),
        "day": (torch.int64, [2, 0]),
        "image": (torch.uint8, columns["image"].tolist()),
    }
    assert (batch["blank"].shape, len(batch["blank"].values())) == ((2, 2**40), 0)
    assert torch.equal(batch["inner"]["a"], torch.tensor([1, 2]))
    assert [batch[name].tolist() for name in ("text", "price")] == [["a", "b"], columns["price"]]
    assert batch["ids"].padded().tolist() == [[1, 0], [2, 3]]
    assert (batch["maybe"][0], batch["maybe"][1]) == (1, None)


def test_a_sparse_column_with_a_shape(tmp_path):
    nb.write({"x": sp.eye_array(4)}, tmp_path)
    (batch,) = Batches(nb.open(tmp_path, shapes={"x": (2, 2)}), 4)
    assert batch["x"].to_dense().tolist() == np.eye(4).reshape(4, 2, 2).tolist()


def test_changing_a_batch_changes_no_other(ds):
    batches = Batches(ds, 200)
    next(iter(batches))["n"].zero_()
    assert numbers(batches) == [list(range(103))]


def test_misuse(ds):
    with pytest.raises(nb.Error, match=r"expected an ndbridge\.Dataset, found str"):
        Batches(ds.path, 10)
    with pytest.raises(nb.SchemaError, match="nothing"):
        Batches(ds, 10, columns=["nothing"])
    with pytest.raises(nb.Error, match="epoch"):
        Batches(ds, 10, seed=1).set_epoch(-1)
    with pytest.warns(UserWarning, match="without seed="):
        Batches(ds, 10).set_epoch(1)


def test_the_manual(tmp_path, monkeypatch):
    ds = nb.write({"features": np.eye(4, dtype=np.float32), "label": [0, 1, 0, 1]}, tmp_path)
    names = {"train": ds}
    for block in blocks(ROOT / "docs" / "pytorch.md", "py"):
        exec(block, names)
    assert torch.equal(names["features"].argmax(1) % 2, names["labels"])


def test_tensors_as_payloads():
    tensor = torch.tensor([[1.5, 2.0]], requires_grad=True)
    assert torch.equal(deserialize(serialize(tensor, "tensor/pt"), "tensor/pt"), tensor)
    assert serialize({"x": tensor.bfloat16()}, "application/json") == b'{"x": [[1.5, 2.0]]}'
    assert deserialize("1,2", "text/csv", into="torch", dtype="float32").tolist() == [[1, 2]]


def test_the_public_names_and_signatures_stay():
    """The rest of the API is pinned in data/public_api.txt, by a test that has no PyTorch."""
    assert ndbridge.torch.__all__ == ["Batches"]
    assert {
        name: callable(method) and signature(method)
        for name, method in vars(Batches).items()
        if name in ("__init__", "__len__", "__iter__") or not name.startswith("_")
    } == {
        "__init__": "(dataset, batch_size, *, lists='ragged', **options)",
        "epoch": False,
        "checkpoint_after": "(steps)",
        "set_epoch": "(epoch)",
        "__len__": "()",
        "__iter__": "()",
    }


def test_the_changelogs_lines_load_a_checkpoint_that_holds_an_older_dataset(tmp_path, monkeypatch):
    script = """
import pickle, torch
pickle.dump({}, open("model.pkl", "wb"))
torch.save({"train": nb.write({"n": [1]}, "d"), "weights": torch.ones(2)}, "model.pt")
"""
    in_release("0.3.0", script, tmp_path)
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(ROOT / "CHANGELOG.md", "py")[1:3]), names := {})
    assert names["saved"]["weights"].tolist() == [1, 1]
