//! The C library beside other runtimes: Python and the sanitizers.

use crate::{manual, user::User};

const SANITIZE: &str = "-g -fsanitize=address,undefined -fno-sanitize-recover=all";

#[test]
fn python_runs_sections_through_ctypes() {
    let user = User::new();
    user.sh("lpfcc -Wall -Werror -shared python/total.c -llpf_hl -o libtotal.so");
    let expected = "exec 10\nexec 3\nhook [6, 6, 6]\nreloaded 10\n";
    assert_eq!(user.sh("LPF_MAX_PROCS=4 python3 python/main.py 2>&1"), expected);
    assert_eq!(user.sh("lpfrun -n 4 python3 python/main.py 2>&1"), expected);
    user.fails("lpfrun -engine shm -n 1 python3 python/main.py", "needs the program itself to be linked");
}

#[test]
fn the_sanitizers_report_real_faults_and_nothing_else() {
    let user = User::new();
    for layer in ["", "-llpf_debug"] {
        user.sh(&format!("lpfcc -Wall -Werror {SANITIZE} {layer} tour.c -llpf_hl -o tour"));
        for engine in ["pthread", "shm"] {
            let tour = format!("lpfrun -engine {engine} -n 3 ./tour");
            assert_eq!(user.sh(&format!("{tour} 2>&1")), "3 processes\n", "{tour} {layer}");
            user.fails(&format!("{tour} overrun"), "AddressSanitizer: heap-buffer-overflow");
            user.fails(&format!("{tour} overflow"), "signed integer overflow");
        }
    }
}

#[test]
fn the_manuals_programs_pass_the_sanitizers_and_the_debug_layer() {
    let user = User::new();
    for program in manual::programs("c").iter().filter(|program| program.name.starts_with("first-program")) {
        program.compile(&user, "c", &format!("{SANITIZE} -llpf_debug"));
        for engine in ["pthread", "shm"] {
            program.check(&user, &format!("lpfrun -engine {engine}"), "./program");
        }
    }
}
