//! The Rust API's operations, each with a check of what it has brought.

use std::ops::BitXor;

use lpf::{Buffer, Context, Fetch, Result};

use crate::shapes::{Plan, Request, Shape};

pub struct Team {
    pub plan: Plan,
    pub source: Buffer<u8>,
    /// There is none if the source is the destination too.
    pub other: Option<Buffer<u8>>,
    /// The sum of the lengths and first bytes of what has come by message.
    pub tally: usize,
}

impl Team {
    pub fn destination(&self) -> &Buffer<u8> {
        self.other.as_ref().unwrap_or(&self.source)
    }
}

/// What a superstep brings about.
#[derive(Clone, Copy)]
pub enum Effect {
    Puts,
    Gets,
    Fetches,
    Messages,
    /// A column of the predecessor's source goes to the same place in the destination.
    Strided,
    /// The root's block, or each process's, goes to the root or to all.
    Blocks {
        from_all: bool,
        to_all: bool,
        are_personal: bool,
        are_parts: bool,
    },
    /// The ranks up to the returned one are added up, without carry, on the process, if it gets a result.
    Sums(fn(Plan) -> Option<usize>),
    Nothing,
}

pub type Superstep = fn(&mut Context, &mut Team) -> Result;

fn worth(message: &[u8]) -> usize {
    message.len() + usize::from(message[0])
}

fn receive(cx: &mut Context, team: &mut Team) -> Result {
    cx.sync()?;
    team.tally = cx.inbox()?.iter().map(|(_, message)| worth(message)).sum();
    Ok(())
}

pub fn named(name: &str) -> (Effect, Superstep) {
    let blocks = |from_all, to_all, are_personal| Effect::Blocks {
        from_all,
        to_all,
        are_personal,
        are_parts: name.ends_with("_var"),
    };
    match name {
        "sync" => (Effect::Nothing, |cx, _| cx.sync()),
        "nested" => (Effect::Nothing, |cx, _| cx.nested(|_| Ok(()))),
        "put" => (Effect::Puts, |cx, team| {
            let (source, into) = (team.source.view(cx), team.destination());
            team.plan.requests().try_for_each(|it| cx.put(&source[it.from], it.peer, into.at(it.to..)))?;
            cx.sync()
        }),
        "hpput" => (Effect::Puts, |cx, team| {
            let (source, into) = (&team.source, team.destination());
            team.plan
                .requests()
                .try_for_each(|it| cx.hpput(source.at(it.from), it.peer, into.at(it.to..)))?;
            cx.sync()
        }),
        "hpget" => (Effect::Gets, |cx, team| {
            let (source, into) = (&team.source, team.destination());
            for it in team.plan.requests() {
                cx.hpget(it.peer, source.at(it.from.start..), into.at(it.to..it.to + it.from.len()))?;
            }
            cx.sync()
        }),
        "get" => (Effect::Fetches, |cx, team| {
            let mut fetches: Vec<Fetch<u8>> = Vec::with_capacity(team.plan.count);
            for it in team.plan.requests() {
                fetches.push(cx.get(it.peer, team.source.at(it.from))?);
            }
            cx.sync()?;
            team.tally = fetches.iter().map(|fetch| fetch.view(cx).map(worth)).sum::<Result<_>>()?;
            Ok(())
        }),
        "send" => (Effect::Messages, |cx, team| {
            let source = team.source.view(cx);
            team.plan.requests().try_for_each(|it| cx.send(&source[it.from], it.peer))?;
            receive(cx, team)
        }),
        "hpsend" => (Effect::Messages, |cx, team| {
            team.plan.requests().try_for_each(|it| cx.hpsend(team.source.at(it.from), it.peer))?;
            receive(cx, team)
        }),
        "strided_put" => (Effect::Strided, |cx, Team { plan, source, other, .. }| {
            let column = |buffer: &Buffer<u8>| buffer.at(..plan.count * plan.size).step_by(plan.size);
            cx.hpput(column(source), (plan.s + 1) % plan.p, column(other.as_ref().unwrap()))?;
            cx.sync()
        }),
        "strided_get" => (Effect::Strided, |cx, Team { plan, source, other, .. }| {
            let column = |buffer: &Buffer<u8>| buffer.at(..plan.count * plan.size).step_by(plan.size);
            cx.hpget((plan.s + plan.p - 1) % plan.p, column(source), column(other.as_ref().unwrap()))?;
            cx.sync()
        }),
        "broadcast" => (blocks(false, true, false), |cx, team| {
            let data = if team.plan.s == 0 { &team.source } else { team.destination() };
            cx.broadcast_slice(0, data.at(..team.plan.size))
        }),
        "scatter" => (blocks(false, true, true), |cx, team| {
            let Plan { p, size, .. } = team.plan;
            cx.scatter_slice(0, team.source.at(..p * size), team.destination().at(..size))
        }),
        "gather" => (blocks(true, false, false), |cx, team| {
            let Plan { p, size, .. } = team.plan;
            cx.gather_slice(0, team.source.at(..size), team.destination().at(..p * size))
        }),
        "allgather" => (blocks(true, true, false), |cx, team| {
            let Plan { p, size, .. } = team.plan;
            cx.allgather_slice(team.source.at(..size), team.destination().at(..p * size))
        }),
        "alltoall" => (blocks(true, true, true), |cx, team| {
            let Plan { p, size, .. } = team.plan;
            cx.alltoall_slice(team.source.at(..p * size), team.destination().at(..p * size))
        }),
        "allgather_var" => (blocks(true, true, false), |cx, team| {
            team.tally = cx.allgather_var(team.source.at(..team.plan.size))?.iter().map(worth).sum();
            Ok(())
        }),
        "alltoall_var" => (blocks(true, true, true), |cx, team| {
            let Plan { p, size, .. } = team.plan;
            let parts = (0..p).map(|peer| team.source.at(peer * size..(peer + 1) * size));
            team.tally = cx.alltoall_var(parts)?.iter().map(worth).sum();
            Ok(())
        }),
        "reduce" => (Effect::Sums(|plan| (plan.s == 0).then_some(plan.p - 1)), |cx, team| {
            cx.reduce_slice(0, team.source.at(..team.plan.size), u8::bitxor)
        }),
        "allreduce" => (Effect::Sums(|plan| Some(plan.p - 1)), |cx, team| {
            cx.allreduce_slice(team.source.at(..team.plan.size), u8::bitxor)
        }),
        "scan" => (Effect::Sums(|plan| Some(plan.s)), |cx, team| {
            cx.scan_slice(team.source.at(..team.plan.size), u8::bitxor)
        }),
        _ => panic!("there is no operation {name}"),
    }
}

impl Effect {
    /// The bytes of a source or a destination.
    pub fn extent(self, plan: Plan) -> usize {
        match self {
            Self::Blocks { from_all, are_personal, .. } if from_all || are_personal => plan.p * plan.size,
            _ => plan.count * plan.size + 3,
        }
    }

    /// Process k's source is `pattern[k..]`. This works out from that alone what the caller must have got.
    pub fn has_arrived(self, cx: &Context, team: &Team, pattern: &[u8]) -> bool {
        let (plan @ Plan { s, p, count, size, .. }, arrived) = (team.plan, team.destination().view(cx));
        let for_me =
            || (0..p).flat_map(|k| plan.requests_of(k).filter(|it| it.peer == s).map(move |it| (k, it)));
        let mine = || plan.requests().map(|it| (it.peer, it));
        let tally = |requests: &mut dyn Iterator<Item = (usize, Request)>| {
            requests.map(|(k, it)| worth(&pattern[k..][it.from])).sum::<usize>() == team.tally
        };
        let written = |requests: &mut dyn Iterator<Item = (usize, Request)>| {
            let extent = self.extent(plan);
            let mut due =
                if plan.shape == Shape::InPlace { pattern[s..][..extent].to_vec() } else { vec![0; extent] };
            requests
                .for_each(|(k, it)| due[it.to..][..it.from.len()].copy_from_slice(&pattern[k..][it.from]));
            due == arrived[..extent]
        };
        match self {
            Self::Nothing => true,
            Self::Puts => written(&mut for_me()),
            Self::Gets => written(&mut mine()),
            Self::Fetches => tally(&mut mine()),
            Self::Messages => tally(&mut for_me()),
            Self::Strided => (0..count).all(|i| arrived[i * size] == pattern[(s + p - 1) % p + i * size]),
            Self::Blocks { from_all, to_all, are_personal, are_parts } => {
                let block = |k: usize| &pattern[k + if are_personal { s * size } else { 0 }..][..size];
                if are_parts {
                    return (0..p).map(|k| worth(block(k))).sum::<usize>() == team.tally;
                }
                let senders = (0..if from_all { p } else { 1 }).filter(|&k| k != s && (to_all || s == 0));
                senders.into_iter().all(|k| arrived[k * size..][..size] == *block(k))
            }
            Self::Sums(last) => last(plan).is_none_or(|last| {
                let sum = |at: usize| pattern[at..=at + last].iter().fold(0u8, |sum, &it| sum ^ it);
                (0..size).step_by(1 + size / 4096).all(|at| team.source.view(cx)[at] == sum(at))
            }),
        }
    }
}
