//! Declares an enum of reasons, so that each variant's name is also its published text.

macro_rules! reasons {
    ($(#[$enum_doc:meta])* $enum_name:ident: $($(#[$doc:meta])* $name:ident,)*) => {
        $(#[$enum_doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $enum_name {
            $($(#[$doc])* $name,)*
        }

        impl $enum_name {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// Returns `None` for a reason that this release does not know.
            pub fn parse(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|reason| reason.as_str() == text)
            }
        }
    };
}

pub(crate) use reasons;
