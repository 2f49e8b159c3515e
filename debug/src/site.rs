//! Where in the program a call stands, and the reports that name that place.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::fmt::{self, Display};

use lpf_core::print_line;
use parking_lot::Mutex;

/// A call in the program's source. It is a lasting copy, since it may outlive the shared library that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site(&'static Text);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Text {
    file: &'static CStr,
    line: i32,
    call: &'static CStr,
    number: u32,
}

const RECENT_LINES: usize = 64;

thread_local! {
    /// The call that this thread is in.
    static CURRENT: Cell<Site> = const { Cell::new(Site::UNKNOWN) };
    /// By line. It spares a loop the lock that all threads share.
    static RECENT: [Cell<Site>; RECENT_LINES] = const { [const { Cell::new(Site::UNKNOWN) }; RECENT_LINES] };
}

impl Site {
    /// That of code which does not say where it stands.
    pub const UNKNOWN: Self =
        Self(&Text { file: c"??", line: 0, call: c"a call compiled without -llpf_debug", number: 0 });

    /// The site of the function `call`.
    #[inline]
    pub fn new(file: &CStr, line: i32, call: &CStr) -> Self {
        RECENT.with(|recent| {
            let recent = &recent[line as usize % RECENT_LINES];
            let known = recent.get().0;
            if (known.line, known.file, known.call) != (line, file, call) {
                recent.set(Self::intern(file, line, call));
            }
            recent.get()
        })
    }

    #[cold]
    fn intern(file: &CStr, line: i32, call: &CStr) -> Self {
        static ALL: Mutex<BTreeMap<(i32, &CStr, &CStr), Site>> = Mutex::new(BTreeMap::new());
        let mut all = ALL.lock();
        let known: &BTreeMap<_, _> = &all;
        known.get(&(line, file, call)).copied().unwrap_or_else(|| {
            let [file, call] = [file, call].map(|text| &*Box::leak(CString::from(text).into_boxed_c_str()));
            let site = Self(Box::leak(Box::new(Text { file, line, call, number: all.len() as u32 + 1 })));
            all.insert((line, file, call), site);
            site
        })
    }

    /// Tells it from the others of this OS process.
    pub(crate) fn number(self) -> u32 {
        self.0.number
    }

    pub(crate) fn current() -> Self {
        CURRENT.get()
    }

    /// Puts what the core does on this thread down to this site, and returns the one that it replaces.
    #[inline]
    pub fn enter(self) -> Self {
        CURRENT.replace(self)
    }

    /// Prints a line about this call. `who` names the process.
    pub fn say(self, who: impl Display, text: impl Display) {
        let [file, call] = [self.0.file, self.0.call].map(CStr::to_string_lossy);
        print_line(format_args!("{file}:{}: {who}: {call}: {text}", self.0.line));
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [file, call] = [self.0.file, self.0.call].map(CStr::to_string_lossy);
        write!(f, "{call} at {file}:{}", self.0.line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sites_that_share_a_place_among_the_recent_stay_apart() {
        let far = 7 + RECENT_LINES as i32;
        let places = [(c"a.c", 7, c"put"), (c"b.c", 7, c"put"), (c"b.c", 7, c"get"), (c"b.c", far, c"get")];
        let sites = || places.map(|(file, line, call)| Site::new(file, line, call));
        let texts = ["put at a.c:7", "put at b.c:7", "get at b.c:7", "get at b.c:71"];
        assert_eq!(sites().map(|site| site.to_string()), texts);
        assert_eq!(sites().map(Site::number), sites().map(Site::number));
    }
}
