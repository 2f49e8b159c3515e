// A context stays on its thread, also when it is lent whole.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let step = |cx: &mut lpf::Context| cx.sync();
        std::thread::scope(|scope| scope.spawn(|| step(cx)).join().unwrap())
    })
}
