// The closure may run on several threads at once.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let count = std::cell::RefCell::new(0);
        lpf::run_threads(cx.nprocs(), |_| Ok(*count.borrow_mut() += 1)).map(drop)
    })
}
