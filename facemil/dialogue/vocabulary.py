"""Words that tell a speaker's name from the other things that stand before a colon or in brackets."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


GROUPS = _words("""
    all both everyone everybody together others rest several various crowd audience group gang guys girls
    boys men women ladies kids children people voices chorus choir class students guests friends party
    family team crew unison unknown unidentified someone somebody tous todos alle tutti все 众人 全員 一同
""")

EVERYBODY = _words("all both everyone everybody")  # as the first word of a label

# What diarisers and meeting recorders call a voice, before its number.
SPEAKER = _words("""
    speaker spk spkr talker participant sprecher locuteur intervenant hablante orador falante parlante spreker
    спикер говорящий 说话人 发言人 說話人 話者 화자
""")

# Chinese, Japanese and Korean mark a group with an ending.
PLURAL_ENDING = re.compile(r"(?:たち|達|们|們|들)$")

# Said of many people in one film, so a label that holds no other word names nobody.
ANYONE = _words("""
    man woman boy girl guy kid child lady person male female voice speaker baby default hombre mujer homme
    femme mann frau uomo donna homem mulher vrouw мужчина женщина 男 女 男性 女性 男人 女人
    男子 女子 남자 여자
""")
VAGUE = ANYONE | _words("""
    a an the another other some same random unknown unidentified unnamed young younger old older elderly
    little first second third 1st 2nd 3rd man's woman's
""")
PLACEHOLDERS = _words("person speaker character name default unnamed male female voice")
ALSO_NAMES = _words("guy kid lady baby mann donna")

HONORIFICS = _words("dr mr mrs ms miss prof sgt lt capt det sir")
TITLES = ANYONE | HONORIFICS | _words("""
    agent captain cop detective doctor driver father guard inspector judge king lord mother nurse officer
    prince princess professor queen reporter senator sergeant sister soldier student teacher uncle aunt
    waiter waitress young old little big general major colonel lieutenant commander chief president mayor
""")  # fmt: skip
ROLES = TITLES | {"the"}

HEARD_ONLY = _words(
    "announcer computer intercom loudspeaker machine narrator pa radio television tv voice voicemail"
)

# A second word that makes another person of the same first name.
KIN = _words("jr junior sr senior ii iii double clone lookalike impersonator twin fan")

PARTICLES = _words("al bin da de del della der di du el la le of the van von")

PREPOSITIONS = _words(
    "about and as at back behind by for from in inside into on outside over through to with"
)

# Found in a sentence that happens to hold a colon, and not in a name.
SENTENCE = _words("""
    i i'm i'll i've you you're your we we're our us they he she it it's me my this that that's these those
    there there's here here's is are was were be been am have has had does did don't can't not what what's
    which why how when where because but if then just only like say says said goes tell ask remember listen
    look consider repeat answer question questions rule rules thing things reason problem lesson step tip
    fact words word news example idea plan point advice translation quote warning caution attention
    reminder update first second third finally yes okay well oh hey ps
""")

# Front matter, and the headings of a script.
HEADINGS = _words("""
    by written directed produced transcribed transcriber transcriber's transcript transcription teleplay
    story subtitles subtitle subs captions sync synced translated title episode season series production
    airdate aired originally original date copyright disclaimer source note notes cast starring credits
    characters summary synopsis setting location time scene act int ext cut fade dissolve continued
    caption super insert montage flashback teaser prologue epilogue http https www end omitted angle pov
    closeup intercut close-up later meanwhile previously flashforward reset exterior interior camera action
    direction directions description sfx fx vfx sound music text on-screen onscreen commercial intermission
    translator translator's author's editor's traduction traducción traduzione tradução übersetzung untertitel
    sous-titres subtítulos sottotitoli legendas перевод субтитры 字幕 翻译 翻譯 校对 时间轴 翻訳 자막 번역
""")

NOT_NAMES = SENTENCE | HEADINGS
# Words that do not make a name of a phrase that holds one of those.
COMMON = NOT_NAMES | PREPOSITIONS | _words("""
    a an the one two three last next new no so now more of or all him her his them their do will can know
    want see get got go let's please day night opening closing
""")  # fmt: skip

# The stems of what subtitles put in brackets: sounds, and manners of speaking.
_NOISES = """
    accent alarm angri applaud applause aside bang bark beat beep bell blare? blow buzz cackle? calm chatter
    chime? chinese chirp clamou?r clang clank clap clatter click clink close? commotion crack crash creak
    crowd ding distant distorted dog door doorbell echo engine english explode? explosion fade? firm
    footstep foreign french gentl german glass growl gunfire gunshot hiss honk horn howl hum inaudible
    indistinct italian japanese knock korean language laughter loud muffle? music nervous noise open phone
    play quiet rev ring roar rumble? russian rustle? sad sarcastic sarcastical screech shatter silence
    singsong siren slam snarl soft song sound spanish splash squeak squeal static tap telephone theme thud
    thump thunder tick tire wail water weak whine? whir whistle? whoop wind yelp
"""
# Those that only a person makes.
_VOCAL = """
    breathe? chant cheer choke? chuckle? clear continue? cough cries cry exclaim exhale? gasp giggle? groan
    grumble? grunt gulp hesitate? imitate? inhale? laugh mimic moan mouth mumble? murmur mutter pant pause?
    read say scoff scream shout shriek shush sigh sing slur sneeze? snicker sniff sniffle? snore? snort sob
    speak stammer stutter swallow talk weep wheeze? whimper whisper wince? yawn yell
"""
SOUND = re.compile(rf"(?:{'|'.join((_NOISES + _VOCAL).split())})(?:[bgmpr]?(?:ing|ed)|e?s|ly)?")
VOCAL_ACTION = re.compile(rf"cries|(?:{'|'.join(_VOCAL.split())})(?:[br]?ing|e?s)")

# The same in the other main languages of subtitles. A word that ends in * may go on.
_FOREIGN_NOISES = """
    música risas ríe ríen riendo carcajada* suspir* susurr* grita* grito* llor* solloz* aplau* tose jadea*
    jadeo* gime gimen gemido* gruñ* timbre teléfono puerta disparo* resopl* carraspe* bosteza* suena* ladra*
    ladrido* pasos silencio irónic* enfadad* musique rire* rit rient riant ricane* soupir* chuchot* murmur*
    crie crient cris pleur* sanglot* tousse* gémi* grogn* halète* sonne sonnerie sonnette téléphone porte
    bruit* coup coups râle* souffle* klaxon* aboie* chante chantonne musik lacht lachen lachend gelächter
    kicher* seufz* flüster* schrei schreit schreie schreien* weint weinen* schluchz* hustet husten stöhn*
    räusper* keuch* schnauf* klingel* klopf* *klingeln *klingel *geräusch* tür schuss schüsse schritte ruft
    singt beifall jubel leise laut wütend genervt ironisch musica risat* ride ridono ridacchia* sospir*
    sussurr* urla* piange* singhiozz* tossisc* ansima* squilla squillo telefono campanello porta spari sparo
    risos risada* rindo chora* choro tosse geme gemendo ofega* toca tocando campainha telefone tiro tiros
    passos muziek lach gelach zucht* fluister* schreeuw* huil* hoest* kreun* deurbel skratt* suckar viskar
    skriker gråter latter sukker hvisker griner muzyka śmiech wzdycha* szept* krzyk* krzycz* płacz* müzik
    güler gülüş* gülme* fısıld* ağlar ağlama* kahkaha* музык* смех смеётся смеется смеются вздох* шёпот*
    шепот* шепч* крик* крич* плач* кашл* кашель стон стонет стоны стук* звон* звук* шум* выстрел* аплодис*
    *ает *яет *ется *ются *ают *amente *emente *lmente *zmente *eusement *ivement doucement
"""
_FOREIGN_WORDS = "|".join(word.replace("*", r"\w{0,20}") for word in _FOREIGN_NOISES.split())
FOREIGN_SOUND = re.compile(
    rf"(?<![\w-])(?:{_FOREIGN_WORDS})(?![\w-])"
    # A preposition first, as in "en voz baja".
    r"|^(?:en|em|con|com|por|par|au|à|avec|auf|mit|über|sotto|на|по|в|с)[ -]\w"
    # Chinese, Japanese and Korean: a last word such as "sound" or "voice", a verb's ending, or a whole word.
    r"|(?:[声聲息响響鳴笑泣哭曲]|[のるくなたいぶむすつう足物雑着信撃破裂子動告轟擊噪]音|소리|[는한]숨|[한인된는쉰]다|하며|으며)$"
    r"|[一-鿿ァ-ヶー][がを].|音[楽乐樂]|笑い|せき(?:払|ばら|込)|咳|拍手|悲鳴|チャイム|ノック|ブザー|サイレン|舌打ち|あくび"
    r"|[叹嘆][气氣]|尖叫|低[语語]|喘|鼓掌|敲[门門]|웃음|한숨|음악|비명|기침|박수|신음|효과음|울음|탄성"
)

_DEVICES = (
    r"(?:tele|cell ?|speaker ?)?phone|(?:answering )?machine|voice ?mail|radio|intercom|tv|television"
    r"|(?:loud)?speakers?|p\.?a\b\.?|tape|recording|walkie(?:-talkie)?|comms?"
)
OFF_SCREEN = re.compile(
    r"\b(?:v[./] ?o|o[./] ?[sc]|vo|oov|voice[- ]?over|off[- ]?(?:screen|camera|stage)|narrating|filtered"
    rf"|(?:on|over|via|through) (?:the )?(?:{_DEVICES}))\b\.?|(?<=[(\[])(?:os|oc|off)(?=[)\]])",
    re.IGNORECASE,
)

# What SubStation (ASS) files call the things that are no speech, in their styles and their name field.
_SIGNS = (
    r"signs?|typeset(?:ting)?|ts|titles?|op|ed|opening|ending|karaoke|kfx|romaji|lyrics?|songs?|notes?|tn"
    r"|credits?|staff|eyecatch|logo|on.?screen|cartel(?:es)?|panneaux?|schild|placa|надпис[ьи]|注释|标题|屏幕字"
)
SIGN_STYLE = re.compile(rf"(?<![a-z])(?:{_SIGNS})(?![a-z])", re.IGNORECASE)
# Ed and Song are also people.
SIGN_NAME = re.compile(rf"(?!(?-i:Ed|Song)$)(?:{_SIGNS}|text|caption)[\s\d_-]*", re.IGNORECASE)
LAYOUT_NAME = re.compile(
    r"\W*(?:(?:default|main|dialog(?:ue)?|top|bottom|italics?|alt|overlap|flashback|comment|n/?a|ntp"
    r"|ch[st]|eng|jpn)[\s\d_-]*)+",
    re.IGNORECASE,
)
