//! After the flags have shown trouble: finds its first cause, and tells every process the same.

use serde::{Deserialize, Serialize};

use crate::agreement::{Tally, difference};
use crate::courier::Courier;
use crate::{Error, ErrorKind, Flags, Pid, TransportError};

/// One process's side of the story.
#[derive(Serialize, Deserialize)]
pub(crate) struct Statement {
    pub fault: Option<Error>,
    /// The call that it is in, or `None` if it is leaving the section.
    pub call: Option<String>,
    pub superstep: u64,
    pub accounts: [(Tally, String); 3],
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Verdict {
    /// A fault that its process has reported already.
    Fault(Error),
    /// A fault that only the comparison shows.
    Finding(Error),
    /// Nothing that the core checks is wrong, so the callers' tokens differ.
    Acquitted,
}

/// Process 0 hears every statement and announces the verdict. All processes must call this together.
pub(crate) fn hold(courier: &mut Courier, statement: &Statement) -> Result<Verdict, TransportError> {
    let (_, heard) = courier.correspond(Flags::NONE, &[(0, &postcard::to_stdvec(statement)?)])?;
    let statements =
        heard.iter().map(|(_, bytes)| postcard::from_bytes(bytes)).collect::<Result<Vec<_>, _>>()?;
    let verdict = if statements.is_empty() { Vec::new() } else { postcard::to_stdvec(&judge(&statements))? };
    let to_all: Vec<_> = (0..statements.len() as Pid).map(|pid| (pid, verdict.as_slice())).collect();
    let (_, announced) = courier.correspond(Flags::NONE, &to_all)?;
    Ok(postcard::from_bytes(&announced.first().ok_or("process 0 gave no verdict")?.1)?)
}

fn judge(statements: &[Statement]) -> Verdict {
    let faults = statements.iter().filter_map(|statement| statement.fault.as_ref());
    if let Some(first) = faults.min_by_key(|fault| fault.superstep()) {
        return Verdict::Fault(first.clone());
    }
    let Some((pid, witness, call)) =
        (0..).zip(statements).find_map(|(pid, statement)| Some((pid, statement, statement.call.as_ref()?)))
    else {
        return Verdict::Acquitted;
    };
    let finding =
        |kind, text: String| Verdict::Finding(Error::new(kind, text).found_at(pid, witness.superstep, call));

    if let Some(gone) = statements.iter().position(|statement| statement.call.is_none()) {
        return finding(ErrorKind::Left, format!("process {gone} has left the section"));
    }
    for (peer, other) in (0..).zip(statements) {
        if let Some(elsewhere) = other.call.as_ref().filter(|&other| other != call) {
            return finding(ErrorKind::Disagreement, format!("process {peer} is in {elsewhere} instead"));
        }
        if let Some(text) = difference((pid, &witness.accounts), (peer, &other.accounts)) {
            return finding(ErrorKind::Disagreement, text);
        }
    }
    Verdict::Acquitted
}
