"""Italian."""

from firstword.text.normalize.locales.romance import Romance
from firstword.text.normalize.rules import join, table, word_list, word_set


class Italian(Romance):
    cldr = "it"
    groups_with_spaces = False
    words = table("""
        point=virgola; minus=meno; to=a; per=al; over=su; and &=e; of=di; .=punto; @=chiocciola; /=barra; -=trattino;
        _=trattino basso; +=più
    """) | {"=": "uguale a"}
    months = word_list("gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre")
    currencies = table("""
        € EUR=euro/euro|centesimo/centesimi; $ US$ USD=dollaro/dollari|centesimo/centesimi; ¥ JPY=yen/yen;
        £ GBP=*sterlina/sterline|penny/pence; CHF=franco/franchi|centesimo/centesimi
    """)
    units = table("""
        %=per cento; °C=grado Celsius/gradi Celsius; °F=grado Fahrenheit/gradi Fahrenheit; °=grado/gradi; m=metro/metri;
        km=chilometro/chilometri; km/h=chilometro orario/chilometri orari; cm=centimetro/centimetri; g=grammo/grammi;
        mm=millimetro/millimetri; kg=chilo/chili; mg=milligrammo/milligrammi; l L=litro/litri; h=*ora/ore;
        ml mL=millilitro/millilitri; min=minuto/minuti; s=secondo/secondi; m^2=metro quadrato/metri quadrati;
        GB=gigabyte
    """)
    scales = table("mila=mila; milione milioni mln=milione/milioni; miliardo miliardi mld=miliardo/miliardi")
    abbreviations = table(
        "Sig.=signor; Sig.ra=signora; Dott.=dottor; Dott.ssa=dottoressa; Prof.=professor; ecc.=eccetera"
    )
    date_cues = ("il", "dal", "al", "del")
    roman_cues = ("secolo", "capitolo")
    time_cues = ("alle", "dalle", "ore", "le")
    code_cues = ("codice", "pin", "telefono", "chiama", "ordine", "cap")
    not_nouns = word_set("del della dei che con per sono più meno tra fra alla alle nel nella era una")
    feminine_endings = ("a", "ione", "tà", "notte")
    masculine_exceptions = word_set("problema tema sistema programma milione")
    # Writers use the degree sign for the ordinal's "º". Before a noun it can be nothing else.
    ordinal_endings = r"º|°(?= (?!(?:di|e|in|a|con)\b)[a-z])|(ª)"
    halves = table("2=mezzo/mezzi")

    def roman(self, number: int, previous: str) -> str:
        return self.rank(number, previous)

    def plural(self, ordinal: str) -> str:
        return ordinal[:-1] + "i"

    def day(self, day: int, previous: str) -> str:
        return "primo" if day == 1 else self.cardinal(day)

    def time(self, hour: int, minute: int) -> str:
        return join("una" if hour == 1 else self.cardinal(hour), join("e", self.cardinal(minute)) if minute else "")
