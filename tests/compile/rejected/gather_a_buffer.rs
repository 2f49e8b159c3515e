// A collective takes a buffer by its region.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        cx.gather_var(0, row.view(cx)).map(drop)
    })
}
