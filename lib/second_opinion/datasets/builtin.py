"""The declarations of the six COVID-19 datasets."""

from second_opinion.datasets import generated, mexico, scans
from second_opinion.datasets.sources import DatasetSpec, RemoteFile, register_dataset
from second_opinion.readers.class_names import COVID, NON_COVID, NORMAL, OTHER_INFECTION, VIRAL_PNEUMONIA

_MEXICO_URL = "https://raw.githubusercontent.com/mexicovid19/Mexico-datos/b2f33fa0b9db0c2d798932e97f67b94b59cb1259"
_COHEN_URL = "https://github.com/ieee8023/covid-chestxray-dataset/archive/6a4242344473ccb5ed0d2148d8c7bfb1691e4ed8.zip"
_FIRST_SLICE_SHA256 = "95bccf91f57b70d5afbbf9b0cdfbffb489241761138328b1d94fbe5be7b975fb"
# The patient tables and split lists behind the published results.
_COVID_CT_SHA256 = {
    "COVID-CT-MetaInfo.xlsx": "b6aa93a8fbc3b55b48c7aed0570203d0e2a29cb4792b457fca2648ab0455a8f3",
    "Data-split/COVID/testCT_COVID.txt": "39a840012d648b0bacead20300c41413402117a67eb2ac5d9c9bc7c8f8b71474",
    "Data-split/COVID/trainCT_COVID.txt": "e46e2f7e3b719c0cd5e1aa01f3b0e0b8dd6599969bf5cd573d24c81fab339537",
    "Data-split/COVID/valCT_COVID.txt": "0716d086c636a6526c9f2f806b7bd9175d037087c51bea3fef54b23a26f634ac",
    "Data-split/NonCOVID/testCT_NonCOVID.txt": "6fdeb5b2e8015605aa1db69765518ddbcb7d9417aec835765e5fe3cb3dc860f5",
    "Data-split/NonCOVID/trainCT_NonCOVID.txt": "b547c2c3d7b5c6f668ac316cf29967efdb68d86bd4a6ff1c8253ca1e5a75c002",
    "Data-split/NonCOVID/valCT_NonCOVID.txt": "e0aa49c70f6a7c564691a67f92df3e5a2db54cc4f50f7e8b4ee15763de264b7c",
    "NonCOVID-CT-MetaInfo.csv": "d45a4b8af92ce2bac3085f6c1f8e0f324dbf3223565aeee7fbd877c3cb3090c9",
}


def _make_kaggle_file(slug: str, version: int | None = None) -> RemoteFile:
    """Describe a Kaggle dataset's archive. Without `version` it is the latest."""
    url = f"https://www.kaggle.com/api/v1/datasets/download/{slug}"
    return RemoteFile(f"{url}?dataset_version_number={version}" if version else url, "archive.zip", unpack_to=".")


def _make_covid_ct_file(path: str, md5: str | None = None) -> RemoteFile:
    """Describe a file of COVID-CT. The publisher's repository is reported to be offline, so it has two mirrors."""
    repositories = (
        "UCSD-AI4H/COVID-CT/master",
        "zziyifan/COVID-CT/master",
        "desaisrkr/https-github.com-UCSD-AI4H-COVID-CT/e2a1acc966f7a2bf50a39927a71964f6529655d8",
    )
    url, *mirrors = (f"https://raw.githubusercontent.com/{repository}/{path}" for repository in repositories)
    unpack_to = "Images-processed" if path.endswith(".zip") else None
    return RemoteFile(url, path, _COVID_CT_SHA256.get(path), unpack_to, md5, tuple(mirrors))


_SPECS = (
    DatasetSpec(
        "mexico",
        title="People tested for SARS-CoV-2 in Mexico, to 27 May 2020",
        short_title="Mexico Patient Records",
        credit="Dirección General de Epidemiología, Secretaría de Salud, Mexico",
        licence="Libre Uso MX",
        modality="table",
        classes=(COVID, NON_COVID),
        positive=COVID,
        loader=mexico.load_mexico,
        columns=mexico.ALL_COLUMNS,
        origin="GitHub mexicovid19/Mexico-datos",
        files=(
            RemoteFile(
                f"{_MEXICO_URL}/datos_abiertos/raw/datos_abiertos_20200527.zip",
                "datos_abiertos_20200527.zip",
                "fe16cbb027db9841451ed77787543d7e27db316c037a64b8a29d1f2bd58b5d8c",
            ),
        ),
        min_samples=211_292,
        generator=generated.generate_people,
    ),
    DatasetSpec(
        "sarscov2-ct",
        title="SARS-CoV-2 CT-scan dataset",
        short_title="SARS-CoV-2 CT",
        credit="Soares, Angelov et al., doi:10.1101/2020.04.24.20078584",
        licence="CC BY-NC-SA 4.0",
        modality="ct",
        classes=(COVID, NON_COVID),
        positive=COVID,
        loader=scans.load_sarscov2_ct,
        origin="Kaggle plameneduardo/sarscov2-ctscan-dataset",
        files=(_make_kaggle_file("plameneduardo/sarscov2-ctscan-dataset"),),
        min_samples=2_481,
        member_hashes={"Covid (1).png": _FIRST_SLICE_SHA256},
    ),
    DatasetSpec(
        "covid-ct",
        title="COVID-CT: slices taken from papers and public collections",
        short_title="COVID-CT",
        credit="Zhao, Zhang, He and Xie, arXiv:2003.13865",
        licence="none stated",
        modality="ct",
        classes=(COVID, NON_COVID),
        positive=COVID,
        loader=scans.load_covid_ct,
        origin="GitHub UCSD-AI4H/COVID-CT",
        files=(
            _make_covid_ct_file("Images-processed/CT_COVID.zip", md5="302d5a9df44321a6d4dce24db6fada89"),
            _make_covid_ct_file("Images-processed/CT_NonCOVID.zip", md5="7d372187a33ae18d1bb5ec63c7cc65cf"),
            *map(_make_covid_ct_file, _COVID_CT_SHA256),
        ),
        min_samples=746,
        member_hashes={
            "2020.03.13.20035212-p23-152.png": "ab3acae5a27e23accb4b32e89e094d5a9f2827bc39db2ef08a6ad21fa093b9c9",
            "0.jpg": "27fe403dea74c1171fef69c7f40ee7a1c43aab0069867a3d0aa27def214fad38",
        },
        generator=generated.generate_covid_ct,
    ),
    DatasetSpec(
        "multiclass-ct",
        title="A COVID multiclass dataset of CT scans",
        short_title="Multiclass CT",
        credit="Soares and Angelov, doi:10.7910/DVN/SZDUQX",
        licence="CC0 (Dataverse release)",
        modality="ct",
        classes=(COVID, NORMAL, OTHER_INFECTION),
        positive=COVID,
        loader=scans.load_multiclass_ct,
        origin="Kaggle plameneduardo/a-covid-multiclass-dataset-of-ct-scans",
        files=(_make_kaggle_file("plameneduardo/a-covid-multiclass-dataset-of-ct-scans"),),
        min_samples=4_171,
        member_hashes={"1.png": _FIRST_SLICE_SHA256},
    ),
    DatasetSpec(
        "radiography",
        title="COVID-19 Radiography Database",
        short_title="COVID-19 Radiography",
        credit="Chowdhury et al., IEEE Access 8:132665; Rahman et al., arXiv:2012.02238",
        licence="none seen",
        modality="x-ray",
        classes=(COVID, NORMAL, VIRAL_PNEUMONIA),
        positive=COVID,
        loader=scans.load_radiography,
        origin="Kaggle tawsifurrahman/covid19-radiography-database",
        files=(_make_kaggle_file("tawsifurrahman/covid19-radiography-database", version=5),),
        min_samples=15_153,
        member_hashes={"COVID-1.png": "cee641860c5fbc230bf8f7d19b2acf2f4de013dbacca44de18eee25462be8754"},
    ),
    DatasetSpec(
        "cohen-cxr",
        title="COVID-19 image data collection",
        short_title="Cohen X-ray",
        credit="Cohen et al., 2020",
        licence="per image, in its metadata.csv",
        modality="x-ray",
        classes=(COVID, NON_COVID),
        positive=COVID,
        loader=scans.load_cohen_cxr,
        origin="GitHub ieee8023/covid-chestxray-dataset",
        files=(RemoteFile(_COHEN_URL, "archive.zip", unpack_to="."),),
        min_samples=384,
        member_hashes={"ARDSSevere.png": "6f078c56b9dccd6977ca031056dd5860e60ca940668a36bf563f88210943cbdb"},
    ),
)

BUILTIN_DATASETS = tuple(register_dataset(spec).name for spec in _SPECS)
