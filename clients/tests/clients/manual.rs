//! The whole programs in README.md and docs/: the code blocks that have a `main`.

use std::{fs, path::Path};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::user::{ROOT, User};

pub struct Program {
    /// Its page and line.
    pub name: String,
    pub source: String,
    /// What it prints on four processes, if the next block is a `text` one.
    output: Option<String>,
}

impl Program {
    #[track_caller]
    pub fn check(&self, user: &User, launcher: &str, executable: &str) {
        let script = format!("{launcher} -n 4 {executable} 2>&1");
        let printed = user.sh(&script);
        assert!(self.output.as_ref().is_none_or(|output| *output == printed), "{script}\n{printed}");
    }

    pub fn calls_mpi(&self) -> bool {
        self.source.contains("mpi.h>")
    }

    /// Builds the C or C++ program as `./program`.
    pub fn compile(&self, user: &User, language: &str, flags: &str) {
        let file = format!("{}.{language}", self.name);
        user.write(&file, &self.source);
        let wrapper = if language == "c" { "lpfcc" } else { "lpfcxx" };
        let library = if self.source.contains("bsp.h>") { "-lbsplib" } else { "-llpf_hl" };
        user.sh(&format!("{wrapper} -Wall -Werror {flags} {file} {library} -o program"));
    }
}

/// The line, language and text of each fenced block.
fn blocks(page: &str) -> Vec<(usize, String, String)> {
    let (mut blocks, mut inside) = (Vec::new(), false);
    for (event, range) in Parser::new(page).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                blocks.push((page[..range.start].lines().count() + 1, language.into(), String::new()));
                inside = true;
            }
            Event::Text(text) if inside => blocks.last_mut().unwrap().2.push_str(&text),
            _ => inside = false,
        }
    }
    blocks
}

pub fn programs(language: &str) -> Vec<Program> {
    let root = Path::new(ROOT);
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut programs = Vec::new();
    for page in pages.chain([root.join("README.md")]).filter(|page| page.extension() == Some("md".as_ref())) {
        let blocks = blocks(&fs::read_to_string(&page).unwrap());
        for (index, (line, kind, source)) in blocks.iter().enumerate() {
            if kind == language && source.contains(" main(") {
                programs.push(Program {
                    name: format!("{}-{line}", page.file_stem().unwrap().display()).to_lowercase(),
                    source: source.clone(),
                    output: blocks.get(index + 1).filter(|next| next.1 == "text").map(|next| next.2.clone()),
                });
            }
        }
    }
    programs
}

#[test]
fn c_programs_print_what_the_manual_says_on_every_engine() {
    let user = User::new();
    assert!(programs("c").iter().filter(|program| program.output.is_some()).count() >= 2);
    for language in ["c", "cpp"] {
        for program in programs(language) {
            program.compile(&user, language, "");
            let local: &[_] = if program.calls_mpi() { &[] } else { &["pthread", "shm", "hybrid"] };
            for engine in local.iter().chain(&["mpirma", "mpimsg"]) {
                program.check(&user, &format!("lpfrun -engine {engine}"), "./program");
            }
        }
    }
}
