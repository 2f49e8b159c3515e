//! What the head and its agents tell each other. It travels as base64, which no launcher or shell takes for its own.

use std::{
    ffi::OsString,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use base64::{Engine as _, engine::general_purpose::STANDARD_NO_PAD as BASE64};
use lpf_job::Activity;
use serde::{Deserialize, Serialize};

use crate::run::{
    local::verdict::Verdict,
    pinning::{Binding, Policy},
};

/// Half of what Linux allows one argument.
const LONGEST_WORD: usize = 1 << 16;

/// What an agent is to do.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// The name of the head's door.
    pub door: String,
    pub engine: String,
    pub procs: Option<u32>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub timeout: Option<Duration>,
    pub tag_output: bool,
    pub pinning: Option<Policy>,
    pub binding: Option<Binding>,
}

impl Order {
    pub fn to_words(&self) -> Result<Vec<String>> {
        let text = BASE64.encode(postcard::to_stdvec(self)?);
        Ok(text.as_bytes().chunks(LONGEST_WORD).map(|word| String::from_utf8_lossy(word).into()).collect())
    }

    pub fn from_words(words: impl Iterator<Item = OsString>) -> Result<Self> {
        Ok(postcard::from_bytes(&BASE64.decode(words.collect::<OsString>().as_encoded_bytes())?)?)
    }
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The agent runs, in a job of this many ranks.
    Started { size: u32, is_remote: bool },
    /// Its program has attached.
    Joined,
    /// Its rank ends the job. Unless `awaited`, nobody can be waiting for it.
    Failing { awaited: bool },
    /// Nothing is left of its rank. A signal from outside gives no verdict.
    Ended(Option<Verdict>),
    /// For `-timeout`.
    Progress { pid: u32, activity: Activity },
}

/// What the line of a report starts with, and no other output holds.
pub fn marker(door: &str) -> String {
    format!("\x1e{door}:")
}

impl Report {
    /// Writes one short line, which a pipe keeps in one piece.
    pub fn write(&self, rank: u32, marker: &str, mut sink: impl Write) -> io::Result<()> {
        let bytes = postcard::to_stdvec(&(rank, self)).map_err(io::Error::other)?;
        sink.write_all(format!("{marker}{}\n", BASE64.encode(bytes)).as_bytes())
    }

    /// The rank and the report of a line, without its newline.
    pub fn read(line: &[u8], marker: &str) -> Option<(u32, Self)> {
        postcard::from_bytes(&BASE64.decode(line.strip_prefix(marker.as_bytes())?.trim_ascii_end()).ok()?)
            .ok()
    }
}
