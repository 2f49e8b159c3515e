// The closure may run on several threads at once.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let count = std::sync::Mutex::new(0);
        lpf::run_threads(cx.nprocs(), |_| Ok(*count.lock().unwrap() += 1)).map(drop)
    })
}
