"""Accelerate and Lightning in one process. test_distributed.py runs them in two."""

import lightning
import numpy as np
import pytest
import torch
from accelerate import Accelerator, skip_first_batches
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import ndbridge as nb
from ndbridge.torch import Batches

pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "ignore:::torch")
STEPS = 4


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    return nb.write({"n": np.arange(37)}, tmp_path_factory.mktemp("rows"))


@pytest.fixture(scope="module")
def expected(ds):
    return [b["n"].tolist() for epoch in range(3) for b in ds.batches(10, seed=3, epoch=epoch)]


class Model(lightning.LightningModule):
    def __init__(self, hooked):
        super().__init__()
        self.weight, self.seen, self.hooked = torch.nn.Parameter(torch.ones(1)), [], hooked

    def on_train_epoch_start(self):
        if self.hooked:  # as programs for the second release did
            self.trainer.train_dataloader.dataset.set_epoch(self.current_epoch)

    def training_step(self, batch):
        self.seen.append(batch["n"].tolist())
        return self.weight.sum()

    def validation_step(self, batch):
        return None

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def fit(loader, start=None, hooked=False, validation=None, saver=None, **options):
    model = Model(hooked)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options = {"max_epochs": 3, "callbacks": saver, "enable_checkpointing": bool(saver)} | options
    lightning.Trainer(**quiet, **options).fit(model, loader, validation, ckpt_path=start)
    return model.seen


def saver(folder, **when):
    return ModelCheckpoint(folder, "{step}", save_top_k=-1, **when)


@pytest.mark.parametrize("when", [{"every_n_train_steps": 1}, {}])
@pytest.mark.parametrize(
    ("kind", "hooked", "options"),
    [
        (DataLoader, False, {}),
        (DataLoader, True, {"num_workers": 4}),
        (DataLoader, False, {"num_workers": 2, "persistent_workers": True}),
        (StatefulDataLoader, False, {"num_workers": 2}),
    ],
)
def test_lightning_resumes_exactly(ds, expected, tmp_path, kind, hooked, options, when):
    def loader():
        return kind(Batches(ds, 10, seed=3), batch_size=None, **options)

    assert fit(loader(), hooked=hooked, saver=saver(tmp_path, **when)) == expected
    for step in (STEPS + 1, 2 * STEPS) if when else (STEPS,):
        assert fit(loader(), tmp_path / f"step={step}.ckpt", hooked) == expected[step:]


@pytest.mark.parametrize("options", [{}, {"reload_dataloaders_every_n_epochs": 1}])
def test_lightning_resumes_after_a_validation(ds, expected, tmp_path, options):
    def run(start=None, **more):
        loader, validation = (DataLoader(Batches(ds, 10, seed=s), None) for s in (3, None))
        return fit(loader, start, validation=validation, val_check_interval=2, **options | more)

    assert run(saver=saver(tmp_path)) == expected
    for step in (2, 4, 6, 8):
        assert run(tmp_path / f"step={step}.ckpt") == expected[step:]


@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "persistent_workers": True}])
def test_lightning_resumes_a_model_that_asks_for_its_steps(
    ds, expected, tmp_path, monkeypatch, options
):
    def configure_optimizers(self):
        assert self.trainer.estimated_stepping_batches == 3 * STEPS
        return torch.optim.SGD(self.parameters())

    def run(start=None, seed=3, **more):
        return fit(DataLoader(Batches(ds, 10, seed=seed), None, **options), start, **more)

    monkeypatch.setattr(Model, "configure_optimizers", configure_optimizers)
    assert run(saver=saver(tmp_path, every_n_train_steps=2)) == expected
    for step in (2, 4, 6):
        assert run(tmp_path / f"step={step}.ckpt") == expected[step:]
    with pytest.raises(nb.Error, match="seed=3"):
        run(tmp_path / "step=6.ckpt", seed=4)


def test_lightning_goes_on_after_max_steps(ds, expected, tmp_path):
    def run(start=None, **more):
        return fit(DataLoader(Batches(ds, 10, seed=3), None), start, max_epochs=None, **more)

    assert run(max_steps=6, saver=saver(tmp_path)) == expected[:6]
    assert run(tmp_path / "step=6.ckpt", max_steps=12) == expected[6:]


def test_lightning_refuses_what_it_cannot_resume(ds, tmp_path):
    fit(DataLoader(Batches(ds, 10, seed=3), None), saver=saver(tmp_path, every_n_train_steps=2))
    fewer, point = ds.subset(slice(1, None)), Batches(ds, 10, seed=3).checkpoint_after(1)
    for batches, start, cause in (
        (Batches(fewer, 10, seed=3), tmp_path / "step=2.ckpt", "another subset"),
        (Batches(ds, 10, seed=4), tmp_path / "step=2.ckpt", "seed=3"),
        (Batches(ds, 8, seed=3), tmp_path / "step=2.ckpt", "same batch size"),
        (Batches(ds, 10, seed=3, resume=point), None, "ckpt_path="),
    ):
        with pytest.raises(nb.Error, match=cause):
            fit(DataLoader(batches, None), start)


@pytest.mark.parametrize("first", [2, 4])
def test_a_second_resume_under_lightning_is_exact(ds, expected, tmp_path, first):
    def run(start, folder):
        saving = saver(tmp_path / folder, every_n_train_steps=1)
        return fit(DataLoader(Batches(ds, 10, seed=3), None), start, saver=saving)

    run(None, "a")
    assert run(tmp_path / "a" / f"step={first}.ckpt", "b") == expected[first:]
    for step in range(first + 1, 10):
        assert run(tmp_path / "b" / f"step={step}.ckpt", str(step)) == expected[step:]


class Wrapper(torch.utils.data.IterableDataset):
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        yield from self.batches


def test_lightning_refuses_batches_that_cannot_follow_it(ds, monkeypatch):
    for given in (Batches(ds, 10, seed=3), DataLoader(Wrapper(Batches(ds, 10, seed=3)), None)):
        with pytest.raises(nb.Error, match="cannot follow Lightning"):
            fit(given, max_epochs=1)
    monkeypatch.setattr(lightning, "__version__", "2.4.0")
    with pytest.raises(nb.Error, match=r"2\.5 or later"):
        fit(DataLoader(Batches(ds, 10, seed=3), None))


def test_a_trainer_begins_with_the_epoch_that_was_set(ds, expected):
    batches, seen = Batches(ds, 10, seed=3), []
    for epoch in range(3):
        batches.set_epoch(epoch)
        seen += fit(DataLoader(batches, None), max_epochs=1)
    assert seen == expected


def test_a_loader_that_accelerate_prepared_for_one_process(ds, expected):
    def prepared(**options):
        return Accelerator(cpu=True).prepare(DataLoader(Batches(ds, 10, seed=3, **options), None))

    wrapped = Accelerator(cpu=True).prepare(DataLoader(Wrapper(Batches(ds, 10, seed=3)), None))
    for wrong in (prepared(), wrapped, skip_first_batches(prepared(), 2), prepared(epoch=1)):
        with pytest.raises(nb.Error, match=r"prepare\(model, optimizer\)"):
            list(wrong)
    told = skip_first_batches(prepared(), 2)
    told.set_epoch(1)
    assert [batch["n"].tolist() for batch in told] == expected[6:8]
