//! The reserved words of C++, GNU C++ and CUDA, by the part they play in a declaration.

pub fn is_builtin_type(word: &str) -> bool {
    matches!(
        word,
        "void"
            | "bool"
            | "char"
            | "short"
            | "int"
            | "long"
            | "signed"
            | "unsigned"
            | "float"
            | "double"
            | "wchar_t"
            | "char8_t"
            | "char16_t"
            | "char32_t"
            | "auto"
            | "__int128"
            | "__int128_t"
            | "__uint128_t"
            | "__float128"
            | "_Float16"
            | "__bf16"
            | "_Complex"
    )
}

pub fn is_class_key(word: &str) -> bool {
    matches!(word, "struct" | "class" | "union" | "enum")
}

pub fn is_qualifier(word: &str) -> bool {
    matches!(word, "const" | "volatile" | "__restrict__" | "__restrict" | "__grid_constant__")
}

pub fn is_execution_space(word: &str) -> bool {
    matches!(word, "__global__" | "__device__" | "__host__")
}

/// Stands before a declaration's type without being part of it.
pub fn is_specifier(word: &str) -> bool {
    is_execution_space(word)
        || matches!(
            word,
            "static"
                | "extern"
                | "inline"
                | "constexpr"
                | "consteval"
                | "constinit"
                | "virtual"
                | "explicit"
                | "friend"
                | "mutable"
                | "register"
                | "thread_local"
                | "typedef"
                | "__inline"
                | "__inline__"
                | "__extension__"
                | "__shared__"
                | "__constant__"
                | "__managed__"
                | "__forceinline__"
                | "__noinline__"
        )
}

/// Takes parentheses that say how something is declared, and that can be left out.
pub fn is_attribute(word: &str) -> bool {
    matches!(
        word,
        "__attribute__"
            | "__attribute"
            | "__declspec"
            | "alignas"
            | "__align__"
            | "noexcept"
            | "__launch_bounds__"
            | "__cluster_dims__"
            | "__maxnreg__"
            | "_Pragma"
    )
}

pub fn is_asm(word: &str) -> bool {
    matches!(word, "asm" | "__asm" | "__asm__")
}

pub fn is_typeof(word: &str) -> bool {
    matches!(word, "decltype" | "__decltype" | "typeof" | "__typeof" | "__typeof__" | "__underlying_type")
}

pub fn is_cast(word: &str) -> bool {
    matches!(word, "static_cast" | "reinterpret_cast" | "const_cast" | "dynamic_cast")
}

pub fn is_control(word: &str) -> bool {
    matches!(word, "if" | "for" | "while" | "switch" | "catch")
}

pub fn is_keyword(word: &str) -> bool {
    is_builtin_type(word)
        || is_class_key(word)
        || is_qualifier(word)
        || is_specifier(word)
        || is_attribute(word)
        || is_asm(word)
        || is_typeof(word)
        || is_cast(word)
        || is_control(word)
        || matches!(
            word,
            "else"
                | "do"
                | "try"
                | "throw"
                | "return"
                | "break"
                | "continue"
                | "goto"
                | "case"
                | "default"
                | "template"
                | "typename"
                | "namespace"
                | "using"
                | "operator"
                | "new"
                | "delete"
                | "this"
                | "true"
                | "false"
                | "nullptr"
                | "sizeof"
                | "alignof"
                | "__alignof__"
                | "typeid"
                | "public"
                | "private"
                | "protected"
                | "requires"
                | "concept"
                | "static_assert"
                | "final"
                | "override"
                | "co_await"
                | "co_yield"
                | "co_return"
                | "__volatile__"
                | "and"
                | "or"
                | "not"
        )
}

/// The classes of `std` that the language itself makes use of, and that nvcc's own headers declare.
pub fn is_known_to_language(name: &str) -> bool {
    matches!(
        name,
        "initializer_list"
            | "type_info"
            | "align_val_t"
            | "nothrow_t"
            | "strong_ordering"
            | "weak_ordering"
            | "partial_ordering"
    )
}

/// Names that the compiler looks up by itself when it meets `token`.
pub fn implied_names(token: &str) -> &'static [&'static str] {
    match token {
        "for" => &["begin", "end", "initializer_list"],
        "auto [" => &["tuple_size", "tuple_element", "get"],
        "tuple_size" => &["value"],
        "tuple_element" => &["type"],
        "<=>" => &["strong_ordering", "weak_ordering", "partial_ordering"],
        "strong_ordering" | "weak_ordering" | "partial_ordering" => {
            &["less", "equal", "equivalent", "greater", "unordered"]
        }
        "typeid" => &["type_info"],
        "new" | "delete" | "virtual" => &["new", "align_val_t"],
        "<<<" => &["__cudaPushCallConfiguration", "cudaLaunchDevice", "cudaGetParameterBufferV2", "cudaLaunchDeviceV2"],
        "co_await" | "co_yield" | "co_return" => &[
            "coroutine_traits",
            "coroutine_handle",
            "promise_type",
            "get_return_object",
            "initial_suspend",
            "final_suspend",
            "return_void",
            "return_value",
            "yield_value",
            "unhandled_exception",
            "await_ready",
            "await_suspend",
            "await_resume",
            "from_address",
        ],
        "__builtin_source_location" => &["source_location", "__impl"],
        _ => &[],
    }
}
