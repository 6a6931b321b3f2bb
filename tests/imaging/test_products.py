"""Files laid out as sensors' teams and GIS programs lay them out."""

import pickle

import h5py
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import netcdf_file

from mixreg import MixregError, read_cube, segment

CENTRES = np.linspace(400, 2050, 12)


def geotiff(path, values, east=3e5, **profile):
    place = {"crs": "EPSG:32611", "transform": rasterio.Affine(15, 0, east, 0, -15, 4e6)} | profile
    layers = np.moveaxis(np.atleast_3d(values), 2, 0)
    with rasterio.open(
        path, "w", "GTiff", *layers.shape[::-1], dtype=values.dtype, **place
    ) as raster:
        raster.write(layers)
    return path


def test_emit(cube, tmp_path):
    values = (cube / 1e4).astype("f4")
    values[3] = -9999
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file.attrs["geotransform"] = [10, 1, 0, 50, 0, -1]  # of the orthorectified grid
        file["reflectance"] = values
        file["reflectance"].attrs["_FillValue"] = np.float32([-9999])
        for axis, name in zip(
            file["reflectance"].dims, ("downtrack", "crosstrack", "bands"), strict=True
        ):
            file[name] = np.zeros(values.shape[len(file) - 1], "f4")
            file[name].make_scale("This is a netCDF dimension but not a netCDF variable.")
            axis.attach_scale(file[name])
        file["sensor_band_parameters/wavelengths"] = CENTRES
        file["sensor_band_parameters/wavelengths"].attrs["units"] = np.bytes_("nm")
        file["sensor_band_parameters/good_wavelengths"] = (np.arange(12) != 7).astype("u1")
        file["location/lat"], file["location/lon"] = 30 + np.indices((40, 50)) / 1000
    found = pickle.loads(pickle.dumps(read_cube(tmp_path / "a.nc")))
    assert_array_equal(found.values, np.where(values < 0, np.nan, values))
    assert_array_equal(found.wavelengths, CENTRES)
    assert (found.wavelength_units, found.bad_bands) == ("nm", (7,))
    assert found.georeference.transform is None
    assert_allclose(found.georeference.to_pixels(np.array([[30.02, 30.01]])), [[20.5, 10.5]], 1e-4)


def test_neon(cube, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("SERC/Reflectance")
        group.attrs.update(
            Band_Window_1_Nanometers=[1280, 1445], Band_Window_2_Nanometers=[1790, 1955]
        )
        data = group.create_dataset("Reflectance_Data", data=cube, chunks=(8, 10, 4))
        data.attrs.update(Scale_Factor=[10000.0], Data_Ignore_Value=[-9999.0])
        data[0, 0, 3] = -9999
        group["Metadata/Spectral_Data/Wavelength"] = CENTRES
        group["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = np.ones((40, 50, 3))
        group["Metadata/Coordinate_System/EPSG Code"] = "32618"
        group["Metadata/Coordinate_System/Map_Info"] = (
            "UTM,  1.000,  1.000,  368000.00,  4307000.0,  1.0e+00,  1.0e+00,  18,  North,  "
            "WGS-84,  units=Meters, 0"
        )
    found = read_cube(tmp_path / "a.h5")
    assert_allclose(found.values[1:], cube[1:] / 1e4, rtol=1e-6)
    assert np.isnan(found.values[0, 0, 3])
    assert (found.bad_bands, found.georeference.crs) == ((6, 10), "EPSG:32618")
    assert_array_equal(found.georeference.transform, [1, 0, 368000, 0, -1, 4307000])


def test_prisma(cube, tmp_path):
    path, stored = tmp_path / "a.he5", cube.astype("u2").transpose(0, 2, 1)
    with h5py.File(path, "w") as file:
        group = file.create_group("HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields")
        group["VNIR_Cube"], group["SWIR_Cube"] = stored[:, :5], stored[:, 5:]
        group["VNIR_PIXEL_L2_ERR_MATRIX"] = 0 * stored[:, :5]
        file.attrs.update(
            List_Cw_Vnir=[0, *CENTRES[1:5]], List_Cw_Swir=CENTRES[5:], Epsg_Code=32632
        )
        file.attrs.update(
            L2ScaleVnirMin=0, L2ScaleVnirMax=1, L2ScaleSwirMin=0.1, L2ScaleSwirMax=0.6
        )
        file.attrs.update(Product_ULcorner_easting=15, Product_LRcorner_easting=15 + 49 * 30)
        file.attrs.update(Product_ULcorner_northing=1185, Product_LRcorner_northing=15)
    with pytest.raises(MixregError, match=r"SWIR_Cube \(40 × 7 × 50\).*variable="):
        read_cube(path)
    found = read_cube([read_cube(path, variable=name) for name in ("VNIR_Cube", "SWIR_Cube")])
    expected = np.dstack([cube[:, :, :5] / 65535, 0.1 + cube[:, :, 5:] / 65535 / 2])
    assert_allclose(found.values, expected, rtol=1e-6)
    assert (found.bad_bands, found.wavelengths[5]) == ((0,), CENTRES[5])
    assert_allclose(found.georeference.transform, [30, 0, 0, 0, -30, 1200])


def test_a_plain_hdf5_array_by_its_path_or_open(cube, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = cube
        for source in (file, file["data"]):
            assert_array_equal(read_cube(source).values, cube)
    assert_array_equal(read_cube(tmp_path / "a.h5").values, cube)
    with pytest.raises(MixregError, match="closed"):
        read_cube(file)
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["other/data2"] = cube.transpose(2, 1, 0)
    with pytest.raises(MixregError, match="axes="):
        read_cube(tmp_path / "a.h5", variable="data2")
    found = read_cube(tmp_path / "a.h5", variable="/other/data2", axes="bands, columns, rows")
    assert_array_equal(found.values, cube)
    with pytest.raises(MixregError, match="three axes"):
        read_cube(cube, axes="bands, rows")


def test_classic_netcdf(cube, tmp_path):
    axes = {"wavelength": CENTRES, "y": 995.0 - 10 * np.arange(40), "x": 5.0 + 10 * np.arange(50)}
    with netcdf_file(tmp_path / "a.nc", "w") as file:
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "d", [name])[:] = values
        file.createVariable("radiance", "h", list(axes))[:] = cube.transpose(2, 0, 1)
        file.variables["radiance"].scale_factor = 0.5
    found = read_cube(tmp_path / "a.nc")
    assert_array_equal(found.values, cube / 2)
    assert_array_equal(found.wavelengths, CENTRES)
    assert_allclose(found.georeference.transform, [10, 0, 0, 0, -10, 1000])


def test_a_fourth_band_of_bytes_is_a_band_unless_it_is_a_mask(tmp_path):
    values = np.random.default_rng(0).integers(0, 256, (20, 30, 4), dtype="u1")
    assert_array_equal(read_cube(geotiff(tmp_path / "a.tif", values)).values, values)
    values[:, :, 3] = np.r_[0, 0, 128, [255] * 27]
    found = read_cube(geotiff(tmp_path / "a.tif", values)).values
    assert_array_equal(found[:, 2:], values[:, 2:, :3])
    assert np.isnan(found[:, :2]).all()


def test_a_tiff_with_a_band_on_each_page(cube, tmp_path):
    first, *rest = (Image.fromarray(band.astype("u2")) for band in np.moveaxis(cube, 2, 0))
    first.save(tmp_path / "a.tif", save_all=True, append_images=[*rest, first.crop((0, 0, 5, 4))])
    assert_array_equal(read_cube(tmp_path / "a.tif").values, cube)


def test_no_data_that_differs_by_band(cube, tmp_path):
    values = cube[:, :, :2].copy()
    values[1, 1], values[2, 2], values[3, 3] = (7, 500), (500, 9), (9, 7)
    geotiff(tmp_path / "a.tif", values)
    bands = "".join(
        f'<VRTRasterBand dataType="Int16" band="{band}"><NoDataValue>{fill}</NoDataValue>'
        '<SimpleSource><SourceFilename relativeToVRT="1">a.tif</SourceFilename>'
        f"<SourceBand>{band}</SourceBand></SimpleSource></VRTRasterBand>"
        for band, fill in ((1, 7), (2, 9))
    )
    (tmp_path / "a.vrt").write_text(
        f'<VRTDataset rasterXSize="50" rasterYSize="40">{bands}</VRTDataset>'
    )
    assert np.argwhere(np.isnan(read_cube(tmp_path / "a.vrt").values)).tolist() == [
        [1, 1, 0],
        [2, 2, 1],
    ]


def test_one_file_per_band(cube, tmp_path):
    values = cube[:, :, :3].copy()
    values[4, 5, 1] = 0
    paths = [geotiff(tmp_path / f"B{at}.tif", values[:, :, at], nodata=0) for at in range(3)]
    found = read_cube(paths)
    assert_array_equal(found.values, np.where(values == 0, np.nan, values))
    assert found.georeference.pixel_area == 225
    with pytest.raises(MixregError, match=r"coarse\.tif has shape .* Resample"):
        read_cube([*paths, geotiff(tmp_path / "coarse.tif", cube[::2, ::2, 0])])
    with pytest.raises(MixregError, match="200 pixels away"):
        read_cube([*paths, geotiff(tmp_path / "far.tif", cube[:, :, 0], east=303_000)])


def test_a_truth_or_mask_that_lies_elsewhere_is_refused(cube, truth, tmp_path):
    scene, classes = geotiff(tmp_path / "a.tif", cube), truth.astype("u1")
    maps = segment(scene, K=3, mask=geotiff(tmp_path / "here.tif", classes))
    assert maps.score(tmp_path / "here.tif")["accuracy"] > 0.98
    for place in ({"east": 303_000}, {"crs": "EPSG:32612"}):
        far = geotiff(tmp_path / "far.tif", classes, **place)
        with pytest.raises(MixregError, match=r"truth lies up to .* pixels away"):
            maps.score(far)
        with pytest.raises(MixregError, match=r"mask lies up to .* pixels away"):
            segment(scene, K=3, mask=far)
