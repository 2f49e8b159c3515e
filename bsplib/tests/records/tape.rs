//! The input, from which the program and its transport take their choices in turn.

use std::cell::RefCell;
use std::rc::Rc;

use super::poison::POISON;

/// After its end it gives zeros.
#[derive(Clone)]
pub struct Tape(Rc<RefCell<std::vec::IntoIter<u8>>>);

impl Tape {
    pub fn new(input: &[u8]) -> Self {
        let input = Vec::from_iter(input.iter().map(|&byte| if byte == POISON { 0 } else { byte }));
        Self(Rc::new(RefCell::new(input.into_iter())))
    }

    pub fn has_ended(&self) -> bool {
        self.0.borrow().len() == 0
    }

    pub fn bytes(&self, most: usize) -> Vec<u8> {
        self.0.borrow_mut().by_ref().take(most).collect()
    }

    pub fn below(&self, bound: usize) -> usize {
        let byte = || usize::from(self.0.borrow_mut().next().unwrap_or(0));
        (if bound > 256 { byte() << 8 | byte() } else { byte() }) % bound
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
