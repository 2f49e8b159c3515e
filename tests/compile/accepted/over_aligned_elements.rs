// Buffers and messages are aligned to 64 bytes, and no more.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        #[derive(Clone, Copy, lpf::bytemuck::Pod, lpf::bytemuck::Zeroable)]
        #[bytemuck(crate = "lpf::bytemuck")]
        #[repr(C, align(64))]
        struct Wide([u8; 128]);

        let row = cx.zeroed::<Wide>(1)?;
        assert!(row.view(cx).as_ptr().is_aligned());
        cx.send(row.view(cx), 0)
    })
}
