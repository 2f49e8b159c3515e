//! A context's inboxes, and the room that comes back from those that were taken. Fresh memory costs a page
//! fault every 4 KiB, which is several times the messages' own cost.

use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use rustc_hash::FxHashMap;

use crate::{Channel, Inbox};

type Spare = Mutex<Inbox>;

#[derive(Default)]
pub(crate) struct Inboxes {
    by_channel: FxHashMap<Channel, Inbox>,
    spare: Arc<Spare>,
}

impl Inboxes {
    #[inline(always)]
    pub fn of(&mut self, channel: Channel) -> &mut Inbox {
        let spare = || self.spare.try_lock().map(|mut it| std::mem::take(&mut *it)).unwrap_or_default();
        self.by_channel.entry(channel).or_insert_with(spare)
    }

    pub fn take(&mut self, channel: Channel) -> TakenInbox {
        let Some(inbox) = self.by_channel.remove(&channel) else { return TakenInbox::default() };
        let taken = TakenInbox { inbox, home: Arc::downgrade(&self.spare) };
        // The taker may keep its messages for ever, and with them all their room.
        if taken.held() > 8 * taken.used().max(1 << 10)
            && let Ok(inbox) = taken.compacted()
        {
            return TakenInbox { inbox, home: Weak::new() };
        }
        taken
    }

    /// Frees all room that no message is in. Room that has been taken does not come back.
    pub fn give_back_memory(&mut self) {
        self.by_channel.retain(|_, inbox| !inbox.is_empty());
        self.spare = Arc::default();
    }
}

/// Messages that have been taken from a context. When they are dropped, it gets their room back.
#[derive(Debug, Default)]
pub struct TakenInbox {
    inbox: Inbox,
    home: Weak<Spare>,
}

impl Deref for TakenInbox {
    type Target = Inbox;

    #[inline]
    fn deref(&self) -> &Inbox {
        &self.inbox
    }
}

impl Drop for TakenInbox {
    fn drop(&mut self) {
        if let Some(home) = self.home.upgrade()
            && let Ok(mut spare) = home.try_lock()
            && spare.held() < self.inbox.held()
        {
            self.inbox.clear();
            std::mem::swap(&mut *spare, &mut self.inbox);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receive(inboxes: &mut Inboxes, len: usize) -> TakenInbox {
        inboxes.of(Channel::USER).add(0, 1, &vec![7; len]).unwrap();
        inboxes.take(Channel::USER)
    }

    #[test]
    fn room_comes_back_but_a_short_message_does_not_keep_it() {
        let mut inboxes = Inboxes::default();
        let place = |taken: &TakenInbox| taken.get(0).unwrap().bytes.as_ptr();
        let first = place(&receive(&mut inboxes, 1 << 20));
        let short = receive(&mut inboxes, 3);
        assert_eq!((short.get(0).unwrap().bytes, short.held() < 1000), (&[7; 3][..], true));
        let late = receive(&mut inboxes, 1 << 20);
        assert_eq!(place(&late), first);

        inboxes.give_back_memory();
        drop(late);
        assert_eq!(inboxes.of(Channel::USER).held(), 0);
    }
}
