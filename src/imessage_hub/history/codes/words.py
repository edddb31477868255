"""The words that tell a code from another number, in some thirty languages."""

import re
import unicodedata
from collections.abc import Callable
from functools import cached_property

from imessage_hub.core.text import fold

_REMEMBERED = 20_000


class _Table(dict[int, str]):
    """For `str.translate`. One character becomes one, so that a place in the result is a place in the text."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, point: int) -> str:
        character = chr(point)
        if character.isdecimal():
            plain = str(int(character))
        elif character != "\n" and (character.isspace() or unicodedata.category(character) == "Cf"):
            plain = " "
        else:
            plain = "-" if character in "‐‑‒–−" else self._convert(character)
        plain = plain if len(plain) == 1 else character
        if len(self) < _REMEMBERED:
            self[point] = plain
        return plain


CASED = _Table(lambda character: unicodedata.normalize("NFKC", character))
FOLDED = _Table(fold)


class Words:
    """Short patterns, matched in folded text. `<` and `>` are a word's edges, and `_` is an optional gap."""

    def __init__(self, words: str, form: str = "{}") -> None:
        self._words, self._form = words, form

    def within(self, text: str) -> re.Pattern[str]:
        """Most texts need only the Latin words, which are quicker to compile and to try."""
        return self._latin if text.isascii() else self._all

    def search(self, text: str) -> bool:
        return self.within(text).search(text) is not None

    @cached_property
    def _latin(self) -> re.Pattern[str]:
        return self._compile(str.isascii)

    @cached_property
    def _all(self) -> re.Pattern[str]:
        return self._compile(bool)

    def _compile(self, wanted: Callable[[str], bool]) -> re.Pattern[str]:
        # Branches that share a first letter are tried together, and the edge before them is looked at last.
        branches: dict[str, list[str]] = {}
        for word in filter(wanted, self._words.translate(FOLDED).split()):
            edge = f"(?<![{_LETTER}].)" if word.startswith("<") else ""
            word = word.removeprefix("<").replace(">", f"(?![{_LETTER}])").replace("_", "[ -]?")
            branches.setdefault(word[0] + edge, []).append(word[1:])
        pattern = "|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in branches.items())
        return re.compile(self._form.replace("{}", f"(?:{pattern})"))


_LETTER = "a-zα-ωа-џא-תء-يپچژکگی"

_ONE_TIME = """
    <otp> <tac> <etac> <2fa> <mfa> <m_tan> <sms_tan> one_time_(?:pass|pin|code|p/w) einmal(?:pass|kenn|code)
    验证码 驗證碼 校验码 校驗碼 动态码 動態碼 动态密码 動態密碼 认证码 認證碼 确认码 確認碼 安全码 安全碼 登录码
    激活码 授权码 随机码 临时密码 臨時密碼 短信密码 簡訊密碼 認証番号 認証コード 確認コード ワンタイム
    仮パスワード 인증_번호 인증_코드 임시_비밀번호 ओटीपी ওটিপি رمز_پویا شناسه_تایید
    """
_PASSWORD = """
    passwor[dt] <pwd> <pw> kennwort wachtwoord mot_de_passe contrasena <senha palavra_passe <parol <hasl[oa]
    <hesl[oa] <sifre kata_sandi kata_laluan mat_khau losenord salasana jelszo nenosiri парол 密码 密碼 口令
    パスワード 비밀번호 पासवर्ड পাসওয়ার্ড كلمة_(?:ال)?(?:مرور|سر) گذرواژه پاس_ورڈ סיסמ கடவுச்சொல் పాస్_వర్డ్
    """
_CODE = """
    <codes?> passcode pincode <m_pin> <pin> <tan> <token> <codigo <codice <codul> <cod> <clave
    <kod(?:[aeiuys]|em)?> <kodu[mn] <kodov <kodni <kodunuz <kodja koodi <msimbo
    <ma(?=_(?:xac|otp|kich|bao|dang|so|pin|cua)) gungscode heitscode rungscode tionscode zugangscode anmeldecode
    logincode tiecode gingscode inlogcode toegangscode smscode ngskod gangskod sekode <verification_(?:number|key)
    <security_(?:number|key) <access_key <код(?:[аеуы]|ом)?> <пин> κωδικ 代码 代碼 コード 確認番号 暗証番号 코드
    승인_번호 확인_번호 कोड কোড <رمز <الرمز <كود <الكود <کد> کوڈ <קוד> <הקוד> รหัส குறியீ కోడ్ કોડ ਕੋਡ ಕೋಡ್ കോഡ്
    ኮድ კოდ
    """

ONE_TIME = Words(_ONE_TIME)
"""Names for a one-time code and for nothing else."""
PASSWORD = Words(_PASSWORD)
NOUN = Words(f"{_ONE_TIME} {_PASSWORD} {_CODE}")

_SIGN_IN = """
    <verif authenti autenti <log_[io]n> <sign_in> <signing_in> <log_into> <sign_into> <reset <two_(?:step|factor)
    <2_step <magic_link anmeld einlogg <connexion <connecter <inicia(?:r|)_sesion <inicio_de_sesion <acessar
    <accedere <inlogg <zalog <logowan weryfik dogrula <giris <masuk> xac_(?:minh|thuc) dang_nhap restablec redefin
    reinitialis zuruckset <вход <войти <вхід верифи авториз <сброс 验证 驗證 登录 登入 認証 ログイン 인증 로그인
    सत्याप लॉग_इन যাচাই تحقق تسجیل_الدخول ورود تصدیق אימות ยืนยัน เข้าสู่ระบบ
    """
SIGN_IN = Words(_SIGN_IN)
PROOF = Words(f"""
    {_SIGN_IN} <one_time <single_use <tempora <temp> <provisori <security <securite <seguridad <seguranca
    <sicurezza <sicherheit <activat <activac <ativac <aktivier <authori[sz] <autoriz <secret <valid_for
    <expires_in <not_share <t_share <never_share <compart[ai] <partage <condivid vorlaufig <tymczas <gecici
    <sementara однораз временн подтвер підтвер сообщайте podtver 临时 一時 임시 अस्थायी مؤقت تایید تفعیل
    """)
"""Words that say what a code is for."""
ENTER = Words(
    """
    <use> <enter> <type> <input> <usa> <utili[sz](?:e|a|ez|za) <ingres[ae] <introdu[zc][ac]a? <digite <insira
    <saisis(?:sez)? <entrez <inserisci <gib> <geben_sie <verwende <gebruik <wpisz <gunakan <masukkan <nhap введите
    используйте 输入 輸入 أدخل استخدم
    """,
    "{}[ :]{0,3}$",
)
CHAT = Words("<i> <im> <my> <we> <me> <lines> <lol> <haha")
"""A friend writes these, and a service does not."""
YOUR = Words("<your> <tu> <su> <sua> <seu> <votre <ihr> <dein <tua> <uw> <twoj <anda> <ваш 您")

_HOME = """
    <doors?> <gates?> <garage <lock_box <padlock <key_(?:pad|box|safe) <alarm> <buzzer <building> <entrance <wi_fi
    <wlan <router <hotspot <ssid <intercom <puerta <porton <portail <porte> digicode <porta> <portao <portone
    <cancello <tur> <haustur <deur <drzwi <kapi> <pintu домофон двер подъезд ворот ваи_фаи 门锁 门禁 門禁 大门
    无线 玄関 ドア 현관 도어락 와이파이 दरवाज वाई_फाई الباب وای_فای דלת ประตู
    """
HOME = Words(_HOME)
OTHER_KIND = Words("""
    <promo(?:tion|tional)?> <discount <coupon <voucher <offer> <referral <invite> <gift> <zip> <post> <postal
    <area> <country <dial> <dress> <error <fault <status> <source> <qr> <bar> <sort> <swift <ifsc <tax> <booking
    <reservation <tracking <product> <item> <tariff <exit <billing <descuento <cupon <cupom <desconto <reserva
    <rastre <seguimiento <reduction <sconto <prenotazione <rabat <gutschein <korting <indirim <diskon <transaksi
    <ussd промо скидк ошибк брониров 优惠 邮政 错误 クーポン 할인 쿠폰 خصم تخفیف پیگیری رهگیری پستی קופון ส่วนลด
    """)
"""Beside the word "code", these name one that opens no account."""
SALE = Words(
    r"""
    %_off> <off_(?:your|with|on|all) <checkout <sale> <save_[$£€\d] <discount <cashback <descuento <desconto
    скидк تخفیف
    """
)

_MONEY = """
    <rs> <inr> <usd> <eur> <euros?> <gbp> <aed> <sar> <rub> <rur> <byn> <uah> <kzt> <pln> <czk> <huf> <chf> <sek>
    <nok> <dkk> <cad> <aud> <brl> <mxn> <cop> <ars> <clp> <jpy> <cny> <rmb> <krw> <idr> <rp> <rm> <vnd> <thb>
    <php> <ngn> <kes> <kshs?> <tzs> <tsh> <ugx> <ghs> <etb> <egp> <pkr> <bdt> <tk> <tl> <fcfa> <xof> <kr> <zl>
    <руб <р> <грн ریال تومان درهم جنیه रु
    """
_MONTHS = """
    <jan <feb <mar(?:ch|s|z|zo|co)?> <apr <ma[yi]o?> <jun <jul <aug <sep <o[ck]t <nov <de[cz] <ene <abr <ago <dic
    <fev <avr <jui <aout янв фев мар апр мая июн июл авг сен окт ноя дек
    """
MONEY_BEFORE = Words(_MONEY, r"(?:{}[.:]?|[$€£¥₹₩₽₺₫₦₱৳฿]) ?$")
UNIT_AFTER = Words(
    f"""
    {_MONEY} <dollars <rupees <reais <pesos <points <pts> <miles <km> <kg> <mb> <gb> <kwh> <min(?:ute?o?s)?> <hrs>
    <steps <units <baht 元 円 원 年 년 积分 บาท
    """,
    r" ?(?:{}|[%$€£¥₹₩₽₺₫](?!\d))",
)
DATE_BEFORE = Words(
    f"{_MONTHS} <in> <since <until <of> <for> <de> <en>", r"{}\w{0,7}[ .,-]{0,2}(?:\d\d?\w{0,2},? |de )?$"
)
LABEL_BEFORE = Words(
    """
    <order <flight <ref <reference <invoice <ticket <tracking <booking <reservation <account <acct <a/c <ac> <card
    <ending <ends <case <claim <policy <parcel <package <shipment <receipt <txn <transaction <trans <utr <rrn <upi
    <pnr <awb <id> <room <seat <train <suite <unit <apt <box <store <rx <prescription <balance <bal <amount <total
    <paid <call <dial <text <txt <sms_\\w{1,9}_to <stop_to <help_to <block_to <pay> <reply <tel <phone <contact
    <helpline <confirmation <member <customer <zip <postcode <till <terminal <atm> <bill <shortcode <pedido <vuelo
    <voo <cuenta <conta <tarjeta <cartao <final <terminada <factura <commande <vol <colis <compte <carte <dossier
    <bestellung <bestellnummer <auftrag <sendung <flug <konto <karte <rechnung <ordine <volo <bestelling
    <zamowieni[ea] <siparis <pesanan <saldo <solde <karta заказ\\w? реис счет\\w? карт\\w баланс сумма 订单 訂單
    尾号 尾號 航班 单号 余额 金额 致电 注文 予約 주문 예약 잔액 ऑर्डर طلب\\w? رحلة حساب بطاقة مبلغ موجودی مانده
    سفارش הזמנה
    """,
    r"{}(?:[ .]{0,2}(?:no|nr|n°|number|numero|id|is|es|ist|est|in|with|us|at|on|en|号|號|码|番号|번호|رقم)){0,3}"
    r"[ .:#№-]{0,5}$",
)
"""Just before a number, these say that it is something else."""
