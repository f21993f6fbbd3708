import numpy as np
import pytest

from tests.tables.reading import cells, contents, read, refusal

# The rows, the columns, how many of those are numbers, and the first column's name.
FILES = {
    "iris/seaborn_iris.csv": (150, 5, 4, "sepal_length"),
    "iris/iris.data": (150, 5, 4, "x1"),
    "iris/kaggle_Iris.csv": (150, 6, 5, "Id"),
    "iris/r_write_table_iris.csv": (150, 8, 7, "row"),
    "iris/tf_iris_training.csv": (120, 5, 5, "x1"),
    "iris/iris.arff": (150, 5, 4, "sepallength"),
    "iris/iris.scale": (150, 5, 5, "x1"),
    "tables/penguins.csv": (344, 8, 5, "species"),
    "tables/Telco-Customer-Churn.csv": (7043, 21, 4, "customerID"),
    "tables/adult.data": (32561, 15, 6, "x1"),
    "tables/adult.test": (16281, 15, 6, "x1"),
    "tables/titanic_seaborn.csv": (891, 15, 6, "survived"),
    "tables/winequality-red.csv": (1599, 12, 12, "fixed acidity"),
    "tables/vinos_decimal_comma.csv": (178, 8, 7, "Clase"),
    "tables/ecoli.data": (336, 9, 7, "x1"),
    "excel/Raisin_Dataset.xlsx": (900, 8, 8, "Area"),
    "excel/readxl_deaths.xlsx": (10, 6, 1, "Name"),
    "arff/credit-g.arff": (1000, 21, 7, "checking_status"),
    "arff/hypothyroid.arff": (3772, 30, 6, "age"),
    "bench/spambase.arff": (4601, 58, 57, "word_freq_make"),
    "bench/pendigits.arff": (10992, 17, 16, "input1"),
    "bench/magic04.data": (19020, 11, 11, "x1"),
    "bench/letter-recognition.data": (20000, 17, 16, "lettre"),
    "bench/a9a.t": (16281, 124, 124, "x1"),
    "libsvm/heart_scale": (270, 14, 14, "x1"),
    "libsvm/svmguide1": (3089, 5, 5, "x1"),
}


@pytest.mark.parametrize("name", FILES)
def test_shape_and_kinds(shared_data, name):
    table = read(shared_data / name)
    numbers = sum(column.kind == "number" for column in table.columns)
    assert (table.n_rows, len(table.columns), numbers, table.columns[0].name) == FILES[name]


def test_gaps(shared_data):
    telco = contents(read(shared_data / "tables/Telco-Customer-Churn.csv"))
    assert telco["TotalCharges"].count(None) == 11
    assert set(contents(read(shared_data / "tables/penguins.csv"))["sex"]) == {
        "male",
        "female",
        None,
    }


def test_a_long_file_agrees_with_numpy(shared_data):
    path = shared_data / "bench/magic04.data"
    np.testing.assert_array_equal([cells(c) for c in read(path).columns], np.loadtxt(path).T)


def test_ragged_file_is_refused(shared_data):
    assert "line 182 " in refusal(shared_data / "tables/svmguide3_ragged.txt")
