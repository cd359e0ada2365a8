use super::GaveUp::{BadAddress, Divergence, Limit, Race, Unknown, Unspecified};
use super::*;

/// The kernel leaves `d` in its word of the outputs. `t` is the thread's index, and `o` the address of that word.
fn run(before: &str, body: &str, threads: usize, strictness: Strictness) -> Evaluation<Vec<u64>> {
    let text = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n{before}
        .visible .entry k(.param .u64 in, .param .u64 .ptr .global .align 8 out) {{
        .reg .pred p, q; .reg .b16 h; .reg .b32 r<4>, t; .reg .b64 d, i, o; .shared .align 4 .b8 sh[256];
        ld.param.u64 i, [in]; ld.param.u64 o, [out]; mov.u32 t, %tid.x; mad.wide.u32 o, t, 8, o;
        {body}
        st.global.u64 [o], d; }}"
    );
    let outputs =
        Module::parse(&text)?.run("k", &Launch { threads, inputs: vec![0x8000_00ff_ffff_ff80] }, strictness)?;
    Ok((0..threads).map(|thread| outputs.word(thread)).collect())
}

/// What each thread has in `r0`.
fn words(body: &str, threads: usize) -> Evaluation<Vec<u64>> {
    run("", &format!("{body} cvt.u64.u32 d, r0;"), threads, Strictness::Results)
}

#[test]
fn instructions_give_what_the_manual_says() {
    let operands = "mov.b32 r1, 0x80ff7f01; mov.b32 r2, 0x01028003; mov.b32 r3, 100;";
    for (body, expected) in [
        ("sub.sat.s32 r0, r1, 0x7fffffff;", 0x8000_0000),
        ("mul.hi.s32 r0, -3, 0x7fffffff;", 0xffff_fffe),
        ("mul24.hi.s32 r0, 0x12800000, 2;", 0xffff_ff00),
        ("mad.hi.sat.s32 r0, 0x7fffffff, 0x7fffffff, 0x7fffffff;", 0x7fff_ffff),
        ("mul.hi.u64 d, -1, -1; cvt.u32.u64 r0, d;", 0xffff_fffe),
        ("rem.s32 r0, -7, 4;", 0xffff_fffd),
        ("add.cc.s32 r0, -1, 1; addc.cc.u32 r0, -1, 0; addc.u32 r0, 5, 0;", 6),
        ("sub.cc.u32 r0, 0, 1; subc.u32 r0, 5, 1;", 3),
        ("mad.lo.cc.u32 r0, -1, 1, 1; madc.hi.u32 r0, -1, 2, 0;", 2),
        ("max.relu.s16x2 r0, r1, r1;", 0x7f01),
        ("add.u16x2 r0, r1, r1;", 0x01fe_fe02),
        ("dp4a.s32.u32 r0, r1, r2, 0;", 3 + 127 * 128 - 2 - 128),
        ("mov.b16 h, 0x8000; abs.s16 h, h; cvt.s32.s16 r0, h;", 0xffff_8000),
        ("shr.s32 r0, r1, 200;", 0xffff_ffff),
        ("shl.b32 r0, 1, 32;", 0),
        ("shf.l.wrap.b32 r0, r1, r2, 36;", 0x1028_0038),
        ("shf.r.clamp.b32 r0, r1, r2, 36;", 0x0102_8003),
        ("bfe.s32 r0, r1, 28, 8;", 0xffff_fff8),
        ("bfe.s32 r0, r1, 28, 0;", 0),
        ("bfi.b32 r0, -1, 0, 28, 8;", 0xf000_0000),
        ("bfind.s32 r0, -1;", 0xffff_ffff),
        ("bfind.shiftamt.u32 r0, 2;", 30),
        ("fns.b32 r0, 0xaaaaaaaa, 3, -2;", 1),
        ("bmsk.wrap.b32 r0, 33, 34;", 6),
        ("szext.clamp.s32 r0, 0xc, 3;", 0xffff_fffc),
        ("prmt.b32 r0, r1, r2, 0xb740;", 0xff01_0301),
        ("prmt.b32.b4e r0, r1, r2, 0;", 0x8002_0101),
        ("lop3.b32 r0, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a),
        ("setp.lt.s32 p|q, r1, 0; setp.hs.xor.u32 p, r1, 1, !q; selp.b32 r0, 1, 2, p;", 2),
        ("set.ltu.f32.f32 r0, 0f7FC00000, 0f00000000;", 0x3f80_0000),
        ("slct.b32.f32 r0, 1, 2, 0f80000000;", 1),
        ("cvt.s8.s32 r0, 0x180;", 0xffff_ff80),
        ("cvt.sat.u16.s32 r0, r1;", 0),
        ("cvt.pack.sat.s8.s32.b32 r0, 300, -300, 0x1234;", 0x1234_7f80),
        ("cvt.rni.s32.f32 r0, 0f40200000;", 2),
        ("cvt.rz.f32.u32 r0, -1;", 0x4f7f_ffff),
        ("cvt.rz.f16x2.f32 r0, 0f7F000000, 0f3F800000;", 0x7bff_3c00),
        ("add.rp.f32 r0, 0f3F800000, 0f00000001;", 0x3f80_0001),
        ("add.rp.ftz.f32 r0, 0f3F800000, 0f00000001;", 0x3f80_0000),
        ("sub.rm.f32 r0, 0f3F800000, 0f3F800000;", 0x8000_0000),
        ("max.f32 r0, 0f7FC00000, 0f80000000;", 0x8000_0000),
        ("mov.b32 r1, 0x3c004000; fma.rn.f16x2 r0, r1, r1, r1;", 0x4000_4600),
        ("sqrt.rn.f32 r1, 0fBF800000; setp.nan.f32 p, r1, r1; selp.b32 r0, 7, r1, p;", 7),
        ("vadd.s32.s32.u32.sat r0.b1, r1.b1, r2.b0, r3;", 0x7f64),
        ("vabsdiff4.u32.u32.u32.add r0, r1, r2, r3;", 100 + 2 + 1 + 253 + 127),
        ("vsub2.s32.s32.s32.sat r0.h0, r1, r2, r3;", 0x7fff),
        ("vmad.s32.s32.u32 r0, -r1.b2, r2.b0, r3;", 103),
        ("vset4.s32.s32.lt r0, r1, r2, r3;", 0x0101_0001),
        ("ld.global.s8 r0, [i];", 0xffff_ff80),
        ("ld.v2.u32 {_, r0}, [i];", 0x8000_00ff),
        ("st.u32 [o], 5; atom.inc.u32 r1, [o], 5; ld.u32 r0, [o]; add.u32 r0, r0, r1;", 5),
        ("mov.b32 r0, 1; { .reg .b32 r0; mov.b32 r0, 2; bra L; L: } { bra L; mov.b32 r0, 3; L: }", 1),
        ("T: .branchtargets A, B; mov.b32 r0, 1; brx.idx r0, T; A: mov.b32 r0, 9; B:", 1),
    ] {
        assert_eq!(words(&format!("{operands} {body}"), 1), Ok(vec![expected]), "{body}");
    }
}

#[test]
fn threads_meet_in_warps_and_at_barriers() {
    let each = |value: fn(u64) -> u64| Ok((0..64).map(value).collect());
    assert_eq!(words("shfl.sync.bfly.b32 r0, t, 1, 31, -1;", 64), each(|t| t ^ 1));
    assert_eq!(words("shfl.sync.up.b32 r0|p, t, 2, 0x1800, -1;", 64), each(|t| if t % 8 < 2 { t } else { t - 2 }));
    assert_eq!(words("setp.lt.u32 p, t, 33; vote.sync.ballot.b32 r0, !p, -1;", 64), each(|t| t / 32 * 0xffff_fffe));
    assert_eq!(words("setp.eq.u32 p, t, 40; vote.sync.any.pred p, p, -1; selp.b32 r0, 1, 0, p;", 64), each(|t| t / 32));
    assert_eq!(words("redux.sync.max.u32 r0, t, -1;", 64), each(|t| t | 31));
    assert_eq!(words("shr.u32 r1, t, 4; match.any.sync.b32 r0, r1, -1;", 64), each(|t| 0xffff << (t & 16)));
    assert_eq!(words("setp.lt.u32 p, t, 40; bar.red.popc.u32 r0, 0, p;", 64), each(|_| 40));
    let sum = "setp.eq.u32 p, t, 9; @p st.shared.u32 [sh], 0; bar.sync 0; red.shared.add.u32 [sh], t; bar.sync 0;";
    assert_eq!(words(&format!("{sum} ld.shared.u32 r0, [sh];"), 64), each(|_| 2016));
}

#[test]
fn functions_take_parameters_and_generic_pointers() {
    let before = ".const .align 4 .b8 table[8] = {1, 0, 0, 0, 7}; .global .u64 pointer = generic(table)+4;
        .func (.param .b32 result) f(.param .align 8 .b8 both[16]) { .reg .b64 a, b; .reg .b32 x, y;
        ld.param.v2.u64 {a, b}, [both]; ld.u32 x, [a]; ld.u32 y, [b]; add.u32 x, x, y; st.param.b32 [result], x; }";
    let body = ".local .u32 own; st.local.u32 [own], t; cvta.local.u64 d, own; ld.global.u64 i, [pointer];
        { .param .align 8 .b8 a[16]; .param .b32 b; st.param.v2.u64 [a], {d, i}; mov.u64 d, f;
        P: .callprototype (.param .b32 _) _ (.param .align 8 .b8 _[16]); call (b), d, (a), P; ld.param.u32 d, [b]; }";
    assert_eq!(run(before, body, 2, Strictness::Operands), Ok(vec![7, 8]));
}

#[test]
fn it_gives_up_where_a_gpu_could_answer_otherwise() {
    for (body, reason) in [
        ("sin.approx.f32 r0, 0f00000000;", Unknown("sin.approx.f32".into())),
        ("add.novel.u32 r0, 1, 1;", Unknown("add.novel.u32".into())),
        ("mul.f32 r0, t, t;", Unknown("mul.f32".into())),
        ("add.u32 r0, r1, 1;", Unspecified),
        ("mov.b32 r0, 0; @p mov.b32 r0, 0;", Unspecified),
        ("div.u32 r0, 1, t;", Unspecified),
        ("div.s32 r0, 0x80000000, -1;", Unspecified),
        ("bfe.u32 r0, t, 256, 1;", Unspecified),
        ("sub.cc.u32 r0, 0, 1; addc.u32 r0, 0, 0;", Unspecified),
        ("sqrt.rn.f32 r0, 0fBF800000;", Unspecified),
        ("ld.shared.u32 r0, [sh];", Unspecified),
        ("shfl.sync.idx.b32 r0, t, 5, 31, -1;", Unspecified),
        ("ld.u32 r0, [i+8];", BadAddress),
        ("ld.u32 r0, [i+2];", BadAddress),
        ("st.u32 [i], t;", BadAddress),
        ("st.shared.u32 [sh], t; mov.b32 r0, 0;", Race),
        ("red.shared.add.u32 [sh], t; ld.shared.u32 r0, [sh];", Race),
        ("bar.sync t;", Divergence),
        ("L: bra L;", Limit),
    ] {
        assert_eq!(words(body, 2), Err(reason), "{body}");
    }
}

#[test]
fn unset_bits_do_no_harm_until_they_are_used() {
    let body = "bfi.b32 r0, 5, r1, 0, 8; add.u32 r0, r0, 1; cvt.u64.u8 d, r0;";
    assert_eq!(run("", body, 1, Strictness::Results), Ok(vec![6]));
    assert_eq!(run("", body, 1, Strictness::Operands), Err(Unspecified));
}

#[test]
fn a_loop_with_two_entries_is_irreducible() {
    let is_irreducible =
        |body| Module::parse(&format!(".entry k() {{ .reg .pred p; {body} }}")).unwrap().has_irreducible_loop();
    assert!(is_irreducible("@p bra B; A: membar.gl; B: @p bra A;"));
    assert!(!is_irreducible("bra B; A: membar.gl; B: @p bra A; C: @p bra C; @p bra B;"));
}
