//! The fuzzer's way in, for the target `agents`.

use std::{ffi::OsString, os::unix::ffi::OsStringExt};

use base64::{Engine as _, engine::general_purpose::STANDARD_NO_PAD as BASE64};

use super::{
    message::{Order, Report, marker},
    relay::sift,
    roll::Roll,
};
use crate::run::local::verdict::Exit;

/// Takes `input` as an order, as a launcher's output, and as a series of reports.
pub fn fuzz(input: &[u8]) {
    for word in [input.to_vec(), BASE64.encode(input).into_bytes()] {
        if let Ok(order) = Order::from_words([OsString::from_vec(word)].into_iter()) {
            let words = order.to_words().expect("an order can be written");
            let again = Order::from_words(words.iter().map(Into::into)).expect("and read back");
            assert_eq!(again.to_words().ok(), Some(words));
        }
    }

    let (marker, mut roll) = (marker("door"), Roll::default());
    let reports =
        input.split(|&byte| byte == b';').map(|report| format!("{marker}{}\n", BASE64.encode(report)));
    let stream = [input, String::from_iter(reports).as_bytes()].concat();
    let (mut pending, mut sifted) = (Vec::new(), 0);
    for piece in stream.chunks(1 + usize::from(input.last().copied().unwrap_or(0))) {
        pending.extend(piece);
        let (output, lines) = sift(&mut pending, marker.as_bytes());
        sifted += output.len() + lines.iter().map(Vec::len).sum::<usize>();
        for (rank, report) in lines.iter().filter_map(|line| Report::read(line, &marker)) {
            if let Some(failure) = roll.enter(rank, report) {
                roll.judge(failure);
            }
        }
    }
    assert_eq!(sifted + pending.len(), stream.len(), "output is lost or repeated");
    roll.conclude(Exit::SUCCESS);
}
