//! Holds `examples/sort.rs` against the system's `sort`.

use super::{Example, file_of};
use crate::job::Launcher;
use crate::{build, random};
use anyhow::{Context, Result, anyhow, ensure};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

fn agrees_with_sort(example: &Example, text: &[u8]) -> Result<()> {
    let file = file_of(text)?;
    let expected = Command::new("sort").env("LC_ALL", "C").arg(file.path()).output()?;
    ensure!(expected.status.success(), "sort failed: {}", String::from_utf8_lossy(&expected.stderr));
    let (ours, theirs) = (example.output(|command| _ = command.arg(file.path()))?, expected.stdout);
    let same = ours.iter().zip(&theirs).take_while(|(ours, theirs)| ours == theirs).count();
    ensure!(ours == theirs, "{} bytes differ from the {} of sort, at byte {same}", ours.len(), theirs.len());
    Ok(())
}

fn random_bytes(byte: impl Strategy<Value = u8>, len: usize) -> Result<Vec<u8>> {
    Ok(vec(byte, len).new_tree(&mut random::runner(0)?).map_err(|why| anyhow!("{why}"))?.current())
}

/// Lines that tie for long, begin one another, and hold the bytes on both sides of a newline.
pub fn all_kinds_of_line(example: &Example) -> Result<()> {
    let byte = prop_oneof![12 => Just(0), 2 => Just(b'\n'), 1 => select(&b"\x01\x08\t\x0b\r\xff"[..])];
    agrees_with_sort(example, &random_bytes(byte, 100_000)?)
}

pub fn odd_files(example: &Example) -> Result<()> {
    let files: [(&str, Vec<u8>); 8] = [
        ("empty", Vec::new()),
        ("one newline", b"\n".into()),
        ("unterminated", b"pear\n\nfig\napple".into()),
        ("CRLF", b"b\r\na\r\n\r\na\na\tb\r\nb\r".repeat(1000)),
        ("all equal", b"the very same line\n".repeat(100_000)),
        ("all blank", b"\n".repeat(100_000)),
        ("long lines", [&b"x".repeat(1 << 20)[..], b"b\n", &b"x".repeat(1 << 20), b"a"].concat()),
        ("binary", random_bytes(any::<u8>(), 300_000)?),
    ];
    files.iter().try_for_each(|(name, text)| agrees_with_sort(example, text).context(*name))
}

/// The system's C headers, repeated if there are too few.
pub fn real_text(example: &Example) -> Result<()> {
    let size = if example.light { 1 << 20 } else { 50 << 20 };
    let headers = build::files_under(Path::new("/usr/include"))?;
    let mut text = Vec::new();
    for header in headers.iter().filter(|path| path.is_file()).cycle() {
        text.extend(fs::read(header)?);
        if text.len() >= size {
            break;
        }
    }
    ensure!(text.len() >= size, "/usr/include holds no headers");
    agrees_with_sort(example, &text)
}

pub fn standard_input(example: &Example) -> Result<()> {
    const TEXT: &[u8] = b"pear\nfig\nquince\napple\n";
    let (pipe, mut writer) = std::io::pipe()?;
    writer.write_all(TEXT)?;
    drop(writer);
    let file = file_of(TEXT)?;
    for input in [std::process::Stdio::from(pipe), file.reopen()?.into()] {
        let output = example.output(|command| _ = command.arg("/dev/stdin").stdin(input))?;
        ensure!(output == b"apple\nfig\npear\nquince\n", "it printed {}", output.escape_ascii());
    }
    Ok(())
}

pub fn bad_arguments(example: &Example) -> Result<()> {
    example.refuses("usage: sort FILE", |_| {})?;
    example.refuses("usage: sort FILE", |command| _ = command.args(["one", "two"]))?;
    example.refuses("sort: no such: No such file", |command| _ = command.arg("no such"))?;
    example.refuses("sort: /: Is a directory", |command| _ = command.arg("/"))
}

/// A reader that has gone is no error, and a full disk is one.
pub fn bad_output(example: &Example) -> Result<()> {
    let file = file_of(b"a line\n".repeat(100_000))?;
    let (_, unread) = std::io::pipe()?;
    example.output(|command| _ = command.arg(file.path()).stdout(unread))?;
    let full = File::options().write(true).open("/dev/full")?;
    example.refuses("cannot write: No space left", |command| _ = command.arg(file.path()).stdout(full))
}

pub fn without_lpfrun(Example { executable, .. }: &Example) -> Result<()> {
    all_kinds_of_line(&Example {
        launcher: Launcher::direct(executable.clone()),
        executable: executable.clone(),
        light: false,
    })
}
