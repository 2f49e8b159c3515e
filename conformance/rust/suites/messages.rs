//! Messages and inboxes.

use lpf::{Context, ErrorKind, Result};

use crate::check::{mentions, next, pattern, previous, scaled};

pub fn order_is_superstep_then_sender_then_issue(cx: &mut Context) -> Result {
    let (s, p) = (cx.pid(), cx.nprocs());
    let lengths = [1, 0, scaled(200_000, 10_000), 3, 600];
    for round in 0..2 {
        for (to, (index, &len)) in (0..p).flat_map(|to| lengths.iter().enumerate().map(move |it| (to, it))) {
            let words = cx.local(pattern(s + 100 * round, len));
            if (index + round) % 2 == 0 { cx.send(words.view(cx), to)? } else { cx.hpsend(words.at(..), to)? }
        }
        cx.sync()?;
    }
    let inbox = cx.inbox::<u64>()?;
    assert_eq!((inbox.len(), inbox.iter().len()), (2 * p * lengths.len(), 2 * p * lengths.len()));
    for (index, (from, words)) in inbox.iter().enumerate() {
        let batch = index / lengths.len();
        assert_eq!(from, batch % p);
        assert!(
            words == pattern(from + 100 * (batch / p), lengths[index % lengths.len()]),
            "message {index}"
        );
        assert!(inbox.get(index) == Some((from, words)));
    }
    assert_eq!(inbox.get(inbox.len()), None);
    Ok(())
}

pub fn send_reads_at_the_call_and_hpsend_at_the_sync(cx: &mut Context) -> Result {
    for len in [1, 100_000] {
        let mut source = cx.local(vec![1u8; len]);
        cx.send(source.view(cx), next(cx))?;
        cx.hpsend(source.at(..), next(cx))?;
        source.view_mut(cx).fill(2);
        assert!(cx.inbox::<u8>()?.is_empty());
        cx.sync()?;
        assert!(cx.inbox::<u8>()?.iter().map(|(_, bytes)| bytes).eq([&vec![1; len], &vec![2; len]]));
    }
    Ok(())
}

pub fn they_wait_over_syncs_and_nested_sections(cx: &mut Context) -> Result {
    cx.send(&[1u32], next(cx))?;
    cx.sync()?;
    cx.send(&[2u32], next(cx))?;
    cx.nested(|inner| {
        inner.send(&[99u32], next(inner))?;
        inner.sync()?;
        assert_eq!(inner.inbox::<u32>()?.len(), 1);
        Ok(())
    })?;
    (0..3).try_for_each(|_| cx.sync())?;
    assert!(cx.inbox::<u32>()?.iter().eq([(previous(cx), &[1][..]), (previous(cx), &[2][..])]));
    assert!(cx.inbox::<u32>()?.is_empty());
    Ok(())
}

pub fn an_inbox_is_read_while_sending_and_kept_over_syncs(cx: &mut Context) -> Result {
    cx.send(&pattern(cx.pid(), 1000), next(cx))?;
    cx.sync()?;
    let questions = cx.inbox::<u64>()?;
    for _ in 0..4 {
        questions.iter().try_for_each(|(from, words)| cx.send(words, from))?;
        cx.sync()?;
        assert!(cx.inbox()?.iter().eq([(next(cx), &pattern(cx.pid(), 1000)[..])]));
    }
    Ok(())
}

pub fn the_wrong_element_size_loses_nothing(cx: &mut Context) -> Result {
    cx.send(&[7u32], next(cx))?;
    cx.send(&[8u16, 9], next(cx))?;
    cx.sync()?;
    let error = cx.inbox::<u32>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Argument);
    mentions(error, &format!("process {} sent elements of 2 bytes, not of 4", previous(cx)));
    cx.sync()?;
    let expected: [&[u8]; 2] = [bytemuck::bytes_of(&7u32), bytemuck::bytes_of(&[8u16, 9])];
    assert!(cx.inbox::<u8>()?.iter().map(|(_, bytes)| bytes).eq(expected));
    Ok(())
}

pub fn a_hundred_thousand_arrive_in_order(cx: &mut Context) -> Result {
    let len = scaled(100_000, 5000);
    let words = cx.local(pattern(cx.pid(), len));
    (0..len).try_for_each(|at| cx.hpsend(words.at(at), next(cx)))?;
    drop(words);
    cx.sync()?;
    assert!(cx.inbox::<u64>()?.iter().map(|(_, word)| word).eq(pattern(previous(cx), len).chunks(1)));
    Ok(())
}

pub fn they_wait_over_collectives(cx: &mut Context) -> Result {
    let p = cx.nprocs();
    cx.send(&[1u32], next(cx))?;
    assert_eq!(cx.allreduce(1, |a, b| a + b)?, p);
    cx.send(&[2u32], next(cx))?;
    assert_eq!(cx.allgather_var(b"not a message")?.concat(), b"not a message".repeat(p));
    cx.send(&[3u32], next(cx))?;
    cx.allreduce_slice(&mut vec![1u64; scaled(300_000, 30_000)], |a, b| a + b)?;
    assert!(cx.inbox::<u32>()?.iter().eq([&[1][..], &[2], &[3]].map(|words| (previous(cx), words))));
    Ok(())
}
