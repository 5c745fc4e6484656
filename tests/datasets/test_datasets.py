import csv
import io
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from second_opinion.datasets import ALL_COLUMNS, COVID, NON_COVID, SOURCES, TEN_COLUMNS, Cohort, load
from second_opinion.datasets.download import hash_file
from second_opinion.datasets.generated import generate_dataset
from second_opinion.datasets.mexico import read_mexico
from second_opinion.errors import UserError
from second_opinion.readers.images import read_image
from support import SHARED_DIRECTORY

YES_NO_COLUMNS = (
    "SEXO NEUMONIA DIABETES ASMA HIPERTENSION CARDIOVASCULAR OBESIDAD RENAL_CRONICA TABAQUISMO EPOC INMUSUPR "
    "OTRA_COM EMBARAZO OTRO_CASO TIPO_PACIENTE ORIGEN NACIONALIDAD HABLA_LENGUA_INDIG MIGRANTE"
)


def make_mexico_table():
    """Return four synthetic records in the official layout."""
    return pd.DataFrame(
        dict.fromkeys(YES_NO_COLUMNS.split(), (1, 2, 98, 2))
        | dict.fromkeys(("SECTOR", "ENTIDAD_UM", "ENTIDAD_NAC", "ENTIDAD_RES", "MUNICIPIO_RES"), (9, 9, 12, 3))
        | {
            "PAIS_NACIONALIDAD": "México",
            "EDAD": [98, 40, 7, 50],
            "FECHA_INGRESO": ["2020-04-23", "2020-05-02", "2020-03-04", "2020-05-05"],
            "FECHA_SINTOMAS": ["2020-04-16", "2020-05-01", "2020-03-04", "2020-05-05"],
            "RESULTADO": [1, 2, 2, 3],
        }
    )


def write_file(tmp_path, content, name="people.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def make_table_with_date_format(form):
    table = make_mexico_table()
    for column in ("FECHA_INGRESO", "FECHA_SINTOMAS"):
        table[column] = pd.to_datetime(table[column]).dt.strftime(form)
    return table


def test_mexico_is_decoded_to_the_expected_values(tmp_path):
    data = read_mexico(write_file(tmp_path, make_mexico_table().to_csv(index=False)))
    assert list(data.index["label"]) == [COVID, NON_COVID, NON_COVID]
    assert list(data.table["age"]) == [98, 40, 7]
    assert np.array_equal(data.table["pneumonia"], [1, 0, np.nan], equal_nan=True)
    assert list(data.table["days_with_symptoms"]) == [7, 1, 0]
    assert list(data.table["municipality"]) == [9009, 9009, 12012]
    assert set(data.table) == set(ALL_COLUMNS)
    assert len(TEN_COLUMNS) == 10


FILE_VARIANTS = {
    "semicolons": lambda: make_mexico_table().to_csv(index=False, sep=";"),
    "tabs, quoted": lambda: make_mexico_table().to_csv(index=False, sep="\t", quoting=csv.QUOTE_ALL),
    "lower case": lambda: make_mexico_table().rename(columns=str.lower).to_csv(index=False),
    "title and empty rows": lambda: (
        "Casos, mayo\n\n" + make_mexico_table().to_csv(index=False).replace("\n", "\n\n") + ",,,\n"
    ),
    "windows": lambda: make_mexico_table().to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "latin-1 bytes": lambda: make_mexico_table().to_csv(index=False).encode("latin-1"),
    "stray latin-1 bytes": lambda: make_mexico_table().to_csv(index=False).encode().replace("é".encode(), b"\xe9", 1),
    "id column": lambda: make_mexico_table().to_csv(index_label="id"),
    "day first": lambda: make_table_with_date_format("%d/%m/%Y").to_csv(index=False),
    "month first": lambda: make_table_with_date_format("%m/%d/%y").to_csv(index=False),
    "month names": lambda: make_table_with_date_format("%d %b %Y").to_csv(index=False),
    "decimal commas": lambda: make_mexico_table().astype({"EDAD": float}).to_csv(index=False, sep=";", decimal=","),
}


@pytest.mark.parametrize("form", FILE_VARIANTS)
def test_each_file_variant_reads_like_a_clean_file(tmp_path, form):
    clean = read_mexico(write_file(tmp_path, make_mexico_table().to_csv(index=False), "clean.csv"))
    assert read_mexico(write_file(tmp_path, FILE_VARIANTS[form]())).fingerprint == clean.fingerprint


def test_zip_and_workbook_give_the_same_dataset(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("raw/a.csv", make_mexico_table().to_csv(index=False))
    make_mexico_table().to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    assert read_mexico(tmp_path / "a.zip").fingerprint == read_mexico(tmp_path / "a.xlsx").fingerprint


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (make_mexico_table().drop(columns="EDAD"), "no column named EDAD"),
        (make_mexico_table().assign(EDAD=[1, "old", 3, 4]), "row 3: EDAD has a value of the form 'aaa'"),
        (make_mexico_table().assign(RESULTADO=7), "row 2: RESULTADO .* one of 1, 2, 3"),
        (make_mexico_table().assign(FECHA_INGRESO="soon"), "row 2: FECHA_INGRESO .* not a date"),
        (make_table_with_date_format("%d/%m/%Y")[1:], "day or the month first"),
        (make_mexico_table()[:0], "no rows"),
    ],
)
def test_an_invalid_table_is_rejected_with_its_location(tmp_path, table, message):
    with pytest.raises(UserError, match=f"people.csv.*{message}"):
        read_mexico(write_file(tmp_path, table.to_csv(index=False)))


def write_image(path, value=100, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGBA", (9, 7), (value, value, value, 255)).save(path, **options)


def test_multiclass_patients_and_stray_files(tmp_path):
    dataset_directory = tmp_path / "multiclass-ct" / "New_Data_CoV2"
    for name in ("Covid/Patient/10", "Covid/Patient/2", "Covid/Patient (1)/1", "Healthy/Patient (1)/1", "others/P/ç"):
        write_image(dataset_directory / f"{name}.png")
    write_image(dataset_directory / "Covid/Patient/._2.png")
    write_image(dataset_directory / "Covid/Patient/masks/2.png")
    (dataset_directory / "Covid/Patient/x.lnk").write_text("")
    index = load("multiclass-ct", tmp_path).index
    assert list(index["sample"][:3]) == ["Covid/Patient (1)/1", "Covid/Patient/2", "Covid/Patient/10"]
    assert (len(index), index["group"].nunique()) == (5, 4)


def test_cohen_keeps_frontal_films_with_a_finding(tmp_path):
    rows = ["1,Pneumonia/Viral/COVID-19,PA,X-ray,a.jpg", "1,Pneumonia,AP Supine,X-ray,b.png", "2,todo,PA,X-ray,c.png"]
    rows += ["3,COVID-19,L,X-ray,d.png", "4,COVID-19,Axial,CT,e.nii.gz"]
    for name in ("a.jpg", "b.png", "c.png", "d.png"):
        write_image(tmp_path / "cohen-cxr/repo-6a42/images" / name, format="PNG")
    write_file(
        tmp_path / "cohen-cxr/repo-6a42", "\n".join(["patientid,finding,view,modality,filename", *rows]), "metadata.csv"
    )
    assert load("cohen-cxr", tmp_path).index.to_numpy().tolist() == [
        ["images/a", COVID, "1"],
        ["images/b", NON_COVID, "1"],
    ]


def load_cohen_patients(tmp_path, metadata, names):
    for name in names:
        write_image(tmp_path / "cohen-cxr/images" / name, format="PNG")
    metadata.to_csv(tmp_path / "cohen-cxr/metadata.csv", index=False)
    data = load("cohen-cxr", tmp_path)
    assert data.index["sample"].is_unique
    return {file.name: patient for file, patient in zip(data.files, data.index["group"], strict=True)}


def test_cohens_films_that_differ_only_in_their_suffix_keep_their_own_rows(tmp_path):
    names = ["1.jpg", "1.png", "2.jpg", "2.png"]
    metadata = pd.DataFrame({"filename": names, "patientid": list("abcd"), "view": ["PA", "AP", "PA", "L"]})
    metadata = metadata.assign(finding="COVID-19", modality="X-ray")
    assert load_cohen_patients(tmp_path, metadata, names) == {"1.jpg": "a", "1.png": "b", "2.jpg": "c"}
    (tmp_path / "cohen-cxr/images/1.png").unlink()
    with pytest.raises(UserError, match=r"row 3: filename .* not in images/"):
        load("cohen-cxr", tmp_path)


@pytest.mark.real_data
def test_cohens_whole_list_gives_each_film_its_own_row(tmp_path):
    metadata = pd.read_csv(SHARED_DIRECTORY / "field/real/cohen-metadata.csv", dtype=str)
    patient_by_file = load_cohen_patients(tmp_path, metadata, metadata["filename"][metadata["folder"] == "images"])
    assert len(patient_by_file) == 698
    assert patient_by_file.items() <= dict(zip(metadata["filename"], metadata["patientid"], strict=True)).items()


def test_images_by_content_and_depth(tmp_path):
    write_image(tmp_path / "really-png.jpg", 77, format="PNG")
    Image.fromarray(np.full((5, 5), 77 * 257, np.uint16)).save(tmp_path / "deep.png")
    for name in ("really-png.jpg", "deep.png"):
        assert (read_image(tmp_path / name, 4) == 77).all()
    buffer = io.BytesIO()
    Image.fromarray(generate_dataset("covid-ct").pixels[0]).save(buffer, "JPEG")
    with pytest.raises(UserError, match=r"cut\.jpg"):
        read_image(write_file(tmp_path, buffer.getvalue()[:600], "cut.jpg"), 4)


def test_a_cohort_is_counted_shuffled_and_seeded():
    data = generate_dataset("radiography")
    first, repeated, other = (
        Cohort("radiography", {COVID: 30, "Normal": 20}, 8, seed=s).load_samples(data) for s in (0, 0, 1)
    )
    assert first.index["label"].value_counts().to_dict() == {COVID: 30, "Normal": 20}
    assert (first.y[1:] != first.y[:-1]).sum() > 10
    assert np.array_equal(first.X, repeated.X)
    assert not np.array_equal(first.X, other.X)
    with pytest.raises(UserError, match=r"at most 120 .* got 9,999"):
        Cohort("radiography", {COVID: 9999}, 8).load_samples(data)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "counts"),
    {
        "mexico": [78_023, 133_269],
        "sarscov2-ct": [1252, 1229],
        "covid-ct": [349, 397],
        "multiclass-ct": [2167, 757, 1247],
        "radiography": [3350, 3350, 1338],
        "cohen-cxr": [181, 203],
    }.items(),
)
def test_real_counts(name, counts):
    assert load(name, SHARED_DIRECTORY / "data").index.groupby("label").size().tolist() == counts


@pytest.mark.real_data
def test_real_patients():
    assert load("multiclass-ct", SHARED_DIRECTORY / "data").index["group"].nunique() == 210
    index = load("covid-ct", SHARED_DIRECTORY / "data").index
    assert index["official_split"].value_counts().to_dict() == {"train": 425, "test": 203, "val": 118}
    assert index.groupby("group")["official_split"].nunique().max() == 1


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["sarscov2-ct", "covid-ct", "radiography"])
def test_publishers_files_match_the_reduced_copies(tmp_path, name):
    shutil.copytree(SHARED_DIRECTORY / "as-distributed" / name, tmp_path / name)
    if name == "covid-ct":
        ignore = shutil.ignore_patterns("Images-processed", "originals.csv")
        shutil.copytree(SHARED_DIRECTORY / "data" / name, tmp_path / name, ignore=ignore, dirs_exist_ok=True)
    original, reduced = load(name, tmp_path), load(name, SHARED_DIRECTORY / "data")
    assert (original.copy, reduced.copy) == ("publisher's files", "reduced copies")
    shared = original.index.reset_index().merge(reduced.index.reset_index(), on=list(reduced.index))
    assert len(shared) >= 3
    for i, j in shared[["index_x", "index_y"]].to_numpy()[:3]:
        a, b = (read_image(data.files[k], 64).astype(float) for data, k in ((original, i), (reduced, j)))
        assert np.abs(a - b).mean() < 3
    for member_name, expected in SOURCES[name].member_hashes.items():
        assert hash_file(next((tmp_path / name).rglob(member_name))) == expected


@pytest.mark.real_data
def test_kaggles_layout_of_mexico():
    data = load("mexico", SHARED_DIRECTORY / "as-distributed")
    assert (len(data.index), set(data.table)) == (26, set(ALL_COLUMNS))
