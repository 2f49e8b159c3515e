//! Holds the `pagerank` example against ranks that can be worked out on paper.

use super::{Example, file_of};
use anyhow::{Result, ensure};

const PATTERN: &str = "%%MatrixMarket matrix coordinate pattern general";

fn prints(output: &[u8], expected: &str) -> Result<()> {
    let words = String::from_utf8_lossy(output).split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(words.contains(expected), "it should print `{expected}`, not `{words}`");
    Ok(())
}

pub fn generated_graph(example: &Example) -> Result<()> {
    prints(&example.output(|_| {})?, "iterations, checked 1 0.")
}

pub fn known_ranks(example: &Example) -> Result<()> {
    const TRIANGLE: &str = "3 0.39739966 1 0.38778971 2 0.21481063";
    let files = [
        // Entries out of order, one of them twice.
        (&*format!("{PATTERN}\n3 3 5\n3 1\n1 2\n2 3\n1 3\n1 2\n"), TRIANGLE),
        (
            "\u{feff}%%matrixmarket  MATRIX Coordinate Real General\r\n% a comment\r\n\r\n 3\t3 4\r\n\
             1 2 1.5e0\r\n% another\r\n1 3 -2\r\n\r\n2 3 .1\r\n3 1 1D0",
            TRIANGLE,
        ),
        // Page 2 has no link: r1 = 0.075 + 0.425 r2.
        ("%%MatrixMarket matrix coordinate integer general\r2 2 1\r1 2 7\r", "2 0.64912281 1 0.35087719"),
        // A path: r2 = 0.05 + 0.85 (1 - r2).
        (
            "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 1.0\n3 2 1.0\n",
            "2 0.48648649 1 0.25675676 3 0.25675676",
        ),
        (&format!("{PATTERN}\n1 1 0\n"), "1 1.00000000"),
    ];
    files.into_iter().try_for_each(|(text, ranks)| {
        let file = file_of(text)?;
        prints(&example.output(|command| _ = command.arg(file.path()))?, &format!("checked {ranks}"))
    })
}

pub fn bad_files(example: &Example) -> Result<()> {
    let files = [
        (String::new(), "does not start with a line like"),
        ("%%MatrixMarket matrix array real general\n1 1\n1.0\n".into(), "matrix coordinate"),
        (format!("{PATTERN}\n% nothing more\n"), "no size line"),
        (format!("{PATTERN}\n2 2\n"), "line 2, `2 2`: expected the numbers"),
        (format!("{PATTERN}\n2 3 0\n"), "must be square"),
        (format!("{PATTERN}\n0 0 0\n"), "must be square, with 1 to"),
        (format!("{PATTERN}\n2 2 99999999999999\n1 2\n"), "1 entries follow, not 99999999999999"),
        (format!("{PATTERN}\n2 2 1\n1 2\n2 1\n"), "2 entries follow, not 1"),
        (format!("{PATTERN}\n2 2 2\n\n0 1\n1 2\n"), "line 4, `0 1`: not an entry"),
        (format!("{PATTERN}\n2 2 2\n1 2\n1 x"), "line 4, `1 x`: not an entry"),
        (format!("{PATTERN}\n2 2 1\n1 3\n"), "the entry `1 3` lies outside"),
    ];
    for (text, words) in files {
        let file = file_of(text)?;
        example.refuses(words, |command| _ = command.arg(file.path()))?;
    }
    example.refuses("pagerank: no such: No such file", |command| _ = command.arg("no such"))?;
    example.refuses("usage: pagerank", |command| _ = command.args(["one", "two"]))
}
