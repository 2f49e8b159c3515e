//! Checks the installed headers against the compilers and against the installed library.

use crate::Test;
use crate::build::{DEBUG_FLAG, Installation, WARNINGS, files_under, output_of};
use crate::configs::PTHREAD;
use anyhow::{Result, ensure};
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

const STANDARDS: [&str; 6] = ["c99", "c11", "c++11", "c++14", "c++17", "c++20"];

pub fn tests() -> Vec<Test> {
    let mut tests: Vec<Test> = STANDARDS
        .into_iter()
        .map(|standard| Test::new("headers", format!("compile/{standard}"), move || compile(standard)))
        .collect();
    tests.push(Test::new("headers", "exported".into(), all_declared_is_exported));
    tests
}

/// The headers as programs name them. The debug layer's stand in for others.
fn headers(installation: &Installation) -> Result<Vec<String>> {
    let include = installation.prefix.join("include");
    let mut names = Vec::new();
    for path in files_under(&include)? {
        names.push(path.strip_prefix(&include)?.to_string_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with("lpf/debug/"));
    ensure!(!names.is_empty(), "{} holds no header", include.display());
    Ok(names)
}

fn includes<'a>(headers: impl Iterator<Item = &'a String>) -> String {
    headers.map(|header| format!("#include <{header}>\n")).collect()
}

/// Compiles each header alone, and all of them forwards and backwards, which has every pair in both orders.
/// Then the same with the debug layer.
fn compile(standard: &str) -> Result<()> {
    let installation = Installation::of(&PTHREAD)?;
    let headers = headers(&installation)?;
    let (tool, extension) = if standard.contains("++") { ("lpfcxx", "cpp") } else { ("lpfcc", "c") };

    let mut units: Vec<String> = headers.iter().map(|header| includes([header].into_iter())).collect();
    units.push(includes(headers.iter().chain(&headers)));
    units.push(includes(headers.iter().rev()));
    units.push(format!("#define LPF_USE_MCBSP_API 1\n{}", includes(headers.iter())));

    let mut compiler = Command::new(installation.tool(tool));
    compiler.args(["-c", "-fsyntax-only", &format!("-std={standard}")]).args(WARNINGS);
    for (index, unit) in units.iter().enumerate() {
        let file = installation.products.join(format!("header{index}.{extension}"));
        fs::write(&file, unit)?;
        compiler.arg(file);
    }
    output_of(&mut compiler)?;
    output_of(compiler.arg(DEBUG_FLAG)).map(drop)
}

/// Links a C++ program that names everything declared, which also shows that all of it has C linkage.
fn all_declared_is_exported() -> Result<()> {
    let installation = Installation::of(&PTHREAD)?;
    let headers = headers(&installation)?;
    let declaration = Regex::new(r"(?m)^(?:extern const \w+ +(\w+);|\w[\w ]*[ *]\(?(\w+)\)?\([^*])")?;

    let mut names = BTreeSet::new();
    for header in &headers {
        let text = fs::read_to_string(installation.prefix.join("include").join(header))?;
        let found = declaration.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2)));
        let found: Vec<_> =
            found.map(|name| name.as_str().to_owned()).filter(|name| !name.starts_with('_')).collect();
        ensure!(!found.is_empty(), "no declaration was recognised in {header}");
        names.extend(found);
    }

    let uses: String = names.iter().map(|name| format!("    sink = (const void *)&{name};\n")).collect();
    let file = installation.products.join("exported.cpp");
    let preamble = includes(headers.iter());
    fs::write(&file, format!("{preamble}const void *volatile sink;\nint main() {{\n{uses}}}\n"))?;
    let mut compiler = Command::new(installation.tool("lpfcxx"));
    output_of(compiler.arg(&file).arg("-lbsplib").arg("-o").arg(file.with_extension(""))).map(drop)
}
