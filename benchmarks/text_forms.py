"""How often each library misjudges a table's separator or its encoding.

    python benchmarks/text_forms.py

Needs `pip install clevercsv duckdb charset-normalizer`. The tables are random ones in the forms
that docs/datasets.md and docs/rank.md promise. Their words come from Sphinx's translations.
"""

import csv
import gettext
import io
import random
import re
from pathlib import Path
from tempfile import NamedTemporaryFile

import chardet
import charset_normalizer
import clevercsv
import duckdb
import sphinx

from fuzzsweep.datasets.files import text
from fuzzsweep.datasets.files.cells import find_separator

SEPARATORS = "\t;|, "
LANGUAGES = {"cp1252": "fr de es pt_BR it sv da fi", "cp1251": "ru uk_UA mk"}
rng = random.Random(0)


def saved_table():
    """Its separator, whether its numbers are printed as in a paper, and its text."""
    separator, decimal = rng.choice([",.", ";,", ";.", "\t,", "\t.", "|.", " ."])
    printed = separator != " " and rng.random() < 0.4
    tail = rng.choice([" ± 0.3", " (2)", " [61.3, 75.5]", " ms", "%"]) if printed else ""
    names = rng.choice([["a", "b"], ["Iris setosa", "Iris virginica"], ["1", "2"]])
    width, heading = rng.choice([1, 2, 3, 8]), rng.choice(["x{}", "length {} (cm)"])
    rows = [["name", *map(heading.format, range(width))]] if rng.random() < 0.8 else []
    for _ in range(rng.choice([3, 6, 30, 100])):
        numbers = (f"{rng.uniform(0, 99):.2f}{tail}".replace(".", decimal) for _ in range(width))
        rows.append([rng.choice(names), *numbers])
    content = io.StringIO()
    content.write(rng.choice(["", "", "Results of the test, 2024\n", "Title\n\n"]))
    csv.writer(content, delimiter=separator, lineterminator="\n").writerows(rows)
    return separator, printed, content.getvalue()


def by_duckdb(content):
    with NamedTemporaryFile("w", encoding="utf-8", suffix=".csv") as file:
        file.write(content)
        file.flush()
        query = "select Delimiter from sniff_csv(?, null_padding=true)"
        return duckdb.execute(query, [file.name]).fetchall()[0][0]


def misses(find, cases):
    count = 0
    for given, right in cases:
        try:
            count += find(given) != right
        except Exception:  # each library refuses in its own way
            count += 1
    return f"{count} of {len(cases)}"


def compare(finders, groups):
    print(f"\n| Wrong | {' | '.join(groups)} |\n|{'---|' * (len(groups) + 1)}")
    for name, find in finders.items():
        print(f"| {name} | {' | '.join(misses(find, cases) for cases in groups.values())} |")


def separators():
    groups = {"Plain numbers": [], "Printed numbers": []}
    for separator, printed, content in (saved_table() for _ in range(1000)):
        groups["Printed numbers" if printed else "Plain numbers"].append((content, separator))
    finders = {
        "Ours": find_separator,
        "CleverCSV": lambda t: clevercsv.Detector().detect(t, SEPARATORS).delimiter,
        "DuckDB": by_duckdb,
        "csv.Sniffer": lambda t: csv.Sniffer().sniff(t, SEPARATORS).delimiter,
    }
    compare(finders, groups)


def words_of(language, encoding):
    catalogue = Path(sphinx.__file__).parent / "locale" / language / "LC_MESSAGES/sphinx.mo"
    with catalogue.open("rb") as file:
        messages = " ".join(gettext.GNUTranslations(file)._catalog.values())
    words = sorted(set(re.findall(r"[^\W\d_]{3,12}", messages)))
    return [word for word in words if word.encode(encoding, "ignore").decode(encoding) == word]


def worded_table(words):
    rng.shuffle(words)
    rows = (f"{rng.random():.3f},{rng.random():.3f},{words[3 + i % 3]}\n" for i in range(150))
    return ",".join(words[:3]) + "\n" + "".join(rows)


def encodings():
    groups = {"cp1252": [], "cp1251": [], "utf-8": []}
    tables = [
        ("cp1252", worded_table([form.format(sign), *"abcde"]))
        for sign in "±–€²µ°×†½"
        for form in ("area m{}", "size ({})", "68.4{}7", "{}") * 3
    ]
    for encoding, languages in LANGUAGES.items():
        for language in languages.split():
            words = words_of(language, encoding)
            accented = [word for word in words if not word.isascii()]
            for _ in range(50):
                tables.append(
                    (encoding, worded_table([rng.choice(accented), *rng.sample(words, 5)]))
                )
    for encoding, content in tables:
        for each in (encoding, "utf-8"):
            groups[each].append((content.encode(each), content))

    def by_chardet(**options):
        return lambda content: content.decode(chardet.detect(content, **options)["encoding"])

    def by_normalizer(**options):
        return lambda content: str(charset_normalizer.from_bytes(content, **options).best())

    finders = {
        "Ours: chardet, on the telling words": text.decode,
        "chardet, among our encodings": by_chardet(include_encodings=text.ENCODINGS),
        "chardet": by_chardet(),
        "charset-normalizer, among ours": by_normalizer(cp_isolation=list(text.ENCODINGS)),
        "charset-normalizer": by_normalizer(),
    }
    compare(finders, groups)


if __name__ == "__main__":
    separators()
    encodings()
