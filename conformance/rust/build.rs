//! Makes the table of cases: every `pub fn` at the start of a line in `suites/`.

use std::fmt::Write;
use std::{env, error, fs, path};

fn main() -> Result<(), Box<dyn error::Error>> {
    println!("cargo::rerun-if-changed=suites");
    let mut table = String::from("&[\n");
    for entry in fs::read_dir("suites")? {
        let file = entry?.path();
        let module = file.file_stem().unwrap_or_default().display();
        let text = fs::read_to_string(&file)?;
        for (name, rest) in text.lines().filter_map(|line| line.strip_prefix("pub fn ")?.split_once('(')) {
            let kind = if rest.starts_with(')') { "Main" } else { "Section" };
            writeln!(table, "(\"{module}::{name}\", Case::{kind}(suites::{module}::{name})),")?;
        }
    }
    Ok(fs::write(path::Path::new(&env::var("OUT_DIR")?).join("cases.rs"), table + "]")?)
}
