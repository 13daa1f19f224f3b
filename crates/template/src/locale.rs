//! The phrases that a template finds in `.Locale`. The keys and the six languages are the same as OpenShift's.

use crate::value::Value;
use std::sync::Arc;

/// An index into `LANGUAGES`. The default is English.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Language(usize);

const LANGUAGES: [&str; 6] = ["en", "es", "fr", "ja", "ko", "zh"];

#[rustfmt::skip]
const PHRASES: [(&str, [&str; 6]); 14] = [
    ("LogInToYourAccount", ["Log in to your account", "Acceda a su cuenta", "Accédez à votre compte", "アカウントにログイン", "계정에 로그인", "登录您的账户"]),
    ("Username", ["Username", "Usuario", "Identifiant", "ユーザー名", "사용자 이름", "用户名"]),
    ("Password", ["Password", "Contraseña", "Mot de passe", "パスワード", "비밀번호", "密码"]),
    ("LogIn", ["Log in", "Acceder", "Connexion", "ログイン", "로그인", "登录"]),
    ("WelcomeTo", ["Welcome to", "Le damos la bienvenida a", "Bienvenue sur", "ようこそ", "환영합니다:", "欢迎来到"]),
    ("LogInWith", ["Log in with", "Acceder con", "Connexion avec", "ログイン方法", "로그인 방법", "登录方式"]),
    ("Error", ["Error", "Error", "Erreur", "エラー", "오류", "错误"]),
    ("LoginIsRequiredPleaseTryAgain", ["Enter your user name.", "Escriba su usuario.", "Saisissez votre identifiant.", "ユーザー名を入力してください。", "사용자 이름을 입력하세요.", "请输入用户名。"]),
    ("CouldNotCheckCSRFTokenPleaseTryAgain", ["The form has expired. Try again.", "El formulario ha caducado. Inténtelo de nuevo.", "Le formulaire a expiré. Réessayez.", "フォームの有効期限が切れました。もう一度お試しください。", "양식이 만료되었습니다. 다시 시도하세요.", "表单已过期，请重试。"]),
    ("InvalidLoginOrPasswordPleaseTryAgain", ["That user name and password do not match.", "El usuario o la contraseña son incorrectos.", "L’identifiant ou le mot de passe est incorrect.", "ユーザー名またはパスワードが正しくありません。", "사용자 이름 또는 비밀번호가 올바르지 않습니다.", "用户名或密码不正确。"]),
    ("CouldNotCreateUser", ["Your user could not be created.", "No se ha podido crear su usuario.", "Votre utilisateur n’a pas pu être créé.", "ユーザーを作成できません。", "사용자를 만들지 못했습니다.", "未能创建您的用户。"]),
    ("CouldNotFindUser", ["Your user could not be found.", "No se ha encontrado su usuario.", "Votre utilisateur est introuvable.", "ユーザーが見つかりません。", "사용자를 찾지 못했습니다.", "未找到您的用户。"]),
    ("AnAuthenticationErrorOccurred", ["You could not be logged in.", "No se ha podido iniciar la sesión.", "La connexion a échoué.", "ログインできませんでした。", "로그인하지 못했습니다.", "登录失败。"]),
    ("GrantErrorOccurred", ["Access could not be granted.", "No se ha podido conceder el acceso.", "L’accès n’a pas pu être accordé.", "アクセスを許可できませんでした。", "접근을 허용하지 못했습니다.", "未能授予访问权限。"]),
];

/// OpenShift's error codes, each with the key of its phrase.
const ERROR_CODES: [(&str, &str); 7] = [
    ("user_required", "LoginIsRequiredPleaseTryAgain"),
    ("token_expired", "CouldNotCheckCSRFTokenPleaseTryAgain"),
    ("access_denied", "InvalidLoginOrPasswordPleaseTryAgain"),
    ("mapping_claim_error", "CouldNotCreateUser"),
    ("mapping_lookup_error", "CouldNotFindUser"),
    ("authentication_error", "AnAuthenticationErrorOccurred"),
    ("grant_error", "GrantErrorOccurred"),
];

pub(crate) fn is_error_code(code: &str) -> bool {
    ERROR_CODES.iter().any(|(known, _)| *known == code)
}

impl Language {
    /// Chooses the language with the highest weight in an `Accept-Language` header, or English if it has none of ours.
    pub fn preferred_by(header: &str) -> Self {
        let mut best = Self::default();
        let mut best_weight = 0.0;
        for (language, weight) in header.split(',').filter_map(Self::parse_weighted) {
            if weight > best_weight {
                best = language;
                best_weight = weight;
            }
        }
        best
    }

    /// Parses one item of the header, such as `fr-CA;q=0.8`.
    fn parse_weighted(item: &str) -> Option<(Self, f32)> {
        let (tag, weight) = item.split_once(';').unwrap_or((item, "q=1"));
        let weight = weight.trim().strip_prefix("q=")?.parse().ok()?;
        let primary_tag = tag.trim().split('-').next()?;
        let index = LANGUAGES.iter().position(|known| known.eq_ignore_ascii_case(primary_tag))?;
        Some((Self(index), weight))
    }

    /// Returns each key with its phrase in this language.
    fn phrases(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        PHRASES.iter().filter_map(move |(key, phrases)| Some((*key, *phrases.get(self.0)?)))
    }

    pub(crate) fn to_value(self) -> Value {
        Value::Map(Arc::new(self.phrases().map(|(key, phrase)| (key, phrase.into())).collect()))
    }

    /// Returns the phrase for an error code. The server's own sentence, `english`, is more exact than a phrase, so it
    /// is used for English. It is also used for a code that has no phrase.
    pub(crate) fn error_message<'a>(self, code: &str, english: &'a str) -> &'a str {
        if self == Self::default() {
            return english;
        }
        let Some((_, key)) = ERROR_CODES.iter().find(|(known, _)| *known == code) else { return english };
        self.phrases().find(|(known, _)| known == key).map_or(english, |(_, phrase)| phrase)
    }
}
