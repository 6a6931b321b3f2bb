import os
import pickle
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import rasterio
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.io import savemat
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from mixreg import MixregError, MixregWarning, datasets, load, segment
from mixreg.imaging.fit import pixels

SPATIAL = ["smooth", "affine", "quadratic", "none"]


@pytest.mark.parametrize("covariance", ["EII", "full"])
@pytest.mark.parametrize("spatial", SPATIAL)
def test_probabilities_and_likelihood_follow_from_the_mixture(cube, truth, spatial, covariance):
    maps = segment(cube, K=3, spatial=spatial, covariance=covariance, starts=1)
    laws = zip(maps.fit.coef[:, :, 0], maps.fit.covariance, strict=True)
    densities = np.stack([multivariate_normal(*law).logpdf(maps.features) for law in laws], 2)
    joint = densities + np.log(maps.mixing_weights().astype(float).clip(1e-300))
    assert maps.llf == pytest.approx(logsumexp(joint, axis=2).sum(), rel=1e-5)
    assert_allclose(maps.probabilities, softmax(joint, axis=2), atol=1e-4)
    assert_array_equal(maps.labels, maps.probabilities.argmax(axis=2) + 1)
    assert_allclose(maps.uncertainty, 1 - maps.probabilities.max(axis=2), atol=1e-6)
    assert maps.score(truth)["accuracy"] > 0.98


def test_affine_weights_are_in_the_images_own_coordinates(cube):
    maps = segment(cube, K=3, spatial="affine")
    expected = softmax(maps.fit.gate @ [1, 20.5 / 50, 11.5 / 40])
    assert_allclose(maps.mixing_weights()[11, 20], expected, atol=1e-6)
    assert maps.n_params == 2 * 3 + 3 * maps.features.shape[2] + 1


def test_position_removes_most_errors_and_is_chosen(fields):
    cube, truth = fields(sd=200, shape=(64, 64))
    maps = segment(cube, K=range(2, 9), spatial=["none", "affine"])
    assert (maps.K, maps.spatial) == (3, "affine")
    plain = maps.select(K=3, spatial="none")
    assert 1 - maps.score(truth)["accuracy"] < (1 - plain.score(truth)["accuracy"]) / 5
    assert "as asked" in str(plain.summary())
    with pytest.raises(MixregError, match="No model has K=20"):
        maps.select(K=20)


@pytest.mark.parametrize("contrast", [0.25, 5])
def test_flat_fields_are_not_split_by_the_ripples_of_denoising(contrast):
    halves = np.indices((60, 60))[0] // 30
    cube = np.random.default_rng(0).normal(size=(60, 60, 20)) + contrast * halves[:, :, None]
    maps = segment(cube, K=range(2, 12), starts=1)
    assert maps.K == 2
    assert maps.score(halves + 1)["accuracy"] > 0.98


def test_indian_pines():
    scene = datasets.load("indian_pines")
    maps = segment(scene, K=16)
    assert maps.score(scene)["accuracy"] > 0.55
    assert_array_equal(maps.spectra.columns, scene.wavelengths)


def test_spectra_and_areas_are_those_of_the_labels(cube):
    maps = segment(cube, K=range(2, 9), spatial="affine", starts=1)
    for K in (2, 5):
        other = maps.select(K=K)
        members = [cube[other.labels == k] for k in range(1, K + 1)]
        assert other.areas["pixels"].tolist() == list(map(len, members))
        assert_allclose(other.spectra, [spectra.mean(axis=0) for spectra in members])


def test_a_short_range_warns(cube):
    with pytest.warns(MixregWarning, match="range may be too short"):
        segment(cube, K=[1, 2])


@pytest.mark.parametrize("spatial", ["smooth", "affine"])
def test_threads_and_pieces_give_one_answer(cube, spatial, monkeypatch):
    whole = segment(cube, K=4, spatial=spatial, n_jobs=2)
    monkeypatch.setattr(pixels, "PIECE_PIXELS", 700)
    one, two = (segment(cube, K=4, spatial=spatial, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(one.probabilities, two.probabilities)
    assert one.llf == pytest.approx(whole.llf, rel=1e-4)


@pytest.mark.parametrize("spatial", SPATIAL)
def test_predict_finds_the_classes_wherever_they_lie(fields, cube, truth, spatial):
    maps = segment(cube, K=3, spatial=spatial, starts=1)
    assert_array_equal(maps.predict(cube), maps.labels)
    names = np.array([0, *(np.bincount(maps.labels[truth == k]).argmax() for k in (1, 2, 3))])
    other, classes = (part[::-1] for part in fields(seed=1, shape=(55, 33)))
    assert np.mean(maps.predict(other) == names[classes]) > 0.98
    assert np.mean(maps.predict(other[-10:, :10]) == names[1]) > 0.98
    assert_allclose(maps.predict(other, kind="probabilities").sum(axis=2), 1, atol=1e-5)
    assert maps.predict(other[:1, :1]).shape == (1, 1)
    assert not maps.predict(np.full((5, 5, 12), np.nan)).any()


def test_dask_arrays_are_read_in_windows_and_labelled_lazily(fields, cube, maps, monkeypatch):
    import dask.array

    from mixreg.imaging.io import cube as cube_module

    reads = []

    def lazily(values):
        chunks = dask.array.from_array(values, chunks=(10, 30, 5))
        return chunks.map_blocks(lambda chunk: reads.append(1) or chunk, meta=values[:0, :0, :0])

    monkeypatch.setattr(cube_module, "READ_BYTES", 1)
    monkeypatch.setattr(cube_module.Cube, "values", None)
    assert_array_equal(segment(lazily(cube), K=3).labels, maps.labels)
    other, mask = fields(seed=2)[0], np.arange(2000).reshape(40, 50) % 7 > 0
    for kind in ("labels", "probabilities"):
        reads.clear()
        answer = maps.predict(lazily(other), mask=mask, kind=kind)
        assert not reads
        assert_allclose(answer.compute(), maps.predict(other, mask=mask, kind=kind), atol=1e-5)


def test_labels_on_a_cluster(cube, maps, dask_client):
    import dask.array

    assert_array_equal(maps.predict(dask.array.from_array(cube, 20)).compute(), maps.labels)


@pytest.mark.parametrize("spatial", ["smooth", "quadratic"])
def test_saved_and_pickled_results_are_the_same(fields, cube, spatial, tmp_path):
    maps, other = segment(cube, K=range(2, 9), spatial=spatial, starts=1), fields(seed=3)[0]
    for copy in (load(maps.save(tmp_path / "maps")), pickle.loads(pickle.dumps(maps))):
        assert str(copy.summary()) == str(maps.summary())
        assert_array_equal(copy.probabilities, maps.probabilities)
        assert_array_equal(copy.predict(other), maps.predict(other))
        assert_frame_equal(copy.select(K=4).spectra, maps.select(K=4).spectra)


def test_a_file_of_format_1_opens(fields, truth):
    maps = load(Path(__file__).parents[1] / "fixtures/format_1/segment.mixreg")
    assert (maps.K, maps.spatial, maps.spectra.shape) == (3, "smooth", (3, 12))
    assert maps.score(truth)["accuracy"] > 0.98
    assert np.mean(maps.predict(fields(seed=1)[0]) == maps.labels) > 0.98
    assert maps.select(spatial="affine").probabilities.shape == (40, 50, 3)


def test_the_labels_cannot_be_changed(maps):
    with pytest.raises(ValueError, match="read-only"):
        maps.labels[0, 0] = 9


@pytest.mark.parametrize("name", ["map.tif", "map.img"])
def test_maps_keep_each_cubes_place(cube, geotiff, tmp_path, name):
    maps = segment(geotiff("a.tif", cube), K=3)
    assert maps.areas["area"].sum() == 2000 * 15**2
    for other, east in ((None, 3e5), (geotiff("b.tif", cube, 4e5), 4e5)):
        with rasterio.open(maps.write(tmp_path / name, other)) as raster:
            assert (raster.crs.to_epsg(), raster.transform.c) == (32611, east)
            assert raster.colormap(1)[1][:3] == (0, 114, 178)
            assert_array_equal(raster.read(1), maps.labels)
    assert maps.score(maps.write(tmp_path / name))["ari"] == 1
    with pytest.raises(MixregError, match="the cube itself"):
        maps.write(tmp_path / "a.tif")


def test_truth_and_mask_may_be_files(cube, truth, maps, tmp_path):
    savemat(tmp_path / "truth.mat", {"gt": truth})
    np.save(tmp_path / "mask.npy", truth > 1)
    assert maps.score(tmp_path / "truth.mat").equals(maps.score(truth))
    assert_array_equal(segment(cube, K=2, mask=tmp_path / "mask.npy").labels > 0, truth > 1)


def test_plots_and_report(cube, maps, tmp_path):
    assert_array_equal(maps.plot("labels").images[0].get_array(), maps.labels)
    assert_allclose(maps.plot("spectra").lines[2].get_ydata(), maps.spectra.loc[3])
    assert len(maps.plot(["slope", "jump", "criteria"]).axes) == 3
    pyplot.close("all")
    page = segment(cube, K=range(2, 9), spatial="affine").report(tmp_path / "a.html").read_text()
    assert page.count("<img") == 9
    assert "into 3 classes" in page


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_an_interrupt_leaves_no_thread(fields):
    cube, before = fields(shape=(300, 300))[0], threading.active_count()
    timer = threading.Timer(0.8, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        segment(cube, K=range(2, 60), n_jobs=2)
    timer.join()
    assert threading.active_count() <= before
