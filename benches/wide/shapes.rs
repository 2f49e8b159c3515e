//! Which requests a process makes. `shapes.h` has the same for C.

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Ring,
    Oneself,
    ToOne,
    Random,
    Varied,
    Overlap,
    InPlace,
}

impl Shape {
    pub fn named(name: &str) -> Self {
        match name {
            "ring" => Self::Ring,
            "self" => Self::Oneself,
            "to_one" => Self::ToOne,
            "random" => Self::Random,
            "varied" => Self::Varied,
            "overlap" => Self::Overlap,
            "in_place" => Self::InPlace,
            _ => panic!("there is no shape {name}"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub shape: Shape,
    pub s: usize,
    pub p: usize,
    pub count: usize,
    pub size: usize,
}

pub struct Request {
    pub peer: usize,
    pub from: std::ops::Range<usize>,
    pub to: usize,
}

pub fn pattern_at(at: usize) -> u8 {
    ((at as u32).wrapping_mul(0x9E37_79B1) >> 24) as u8
}

impl Plan {
    /// The requests of process `s`.
    #[inline(always)]
    pub fn requests_of(self, s: usize) -> impl Iterator<Item = Request> {
        let Self { shape, p, count, size, .. } = self;
        (0..count).map(move |i| {
            let mix = ((i + s) as u32).wrapping_mul(0x9E37_79B1);
            let place = match i {
                _ if i | 63 < count => (i & !63) | ((i * 37) & 63),
                _ if i | 1 < count => i ^ 1,
                _ => i,
            };
            let (mut peer, mut to, mut len) = (if s + 1 == p { 0 } else { s + 1 }, 3 + place * size, size);
            match shape {
                Shape::Ring | Shape::InPlace => {}
                Shape::Oneself => peer = s,
                Shape::ToOne => peer = 0,
                Shape::Random => peer = (mix.wrapping_mul(mix) as usize * p) >> 32,
                Shape::Varied => len = 1 + ((mix as usize * size) >> 32),
                Shape::Overlap => to = 3 + place * size / 2,
            }
            Request { peer, from: 1 + i * size..1 + i * size + len, to }
        })
    }

    #[inline(always)]
    pub fn requests(self) -> impl Iterator<Item = Request> {
        self.requests_of(self.s)
    }
}
