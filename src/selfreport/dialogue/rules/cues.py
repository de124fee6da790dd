"""Wide classes of words. No class says anything alone: `gist` reads a stance from the ones that occur together."""

import re

from selfreport.dialogue.rules import phrases
from selfreport.dialogue.rules.patterns import BREAK, END, NEGATION, either, gap, one_of, search_for, stems, words

NEXT_CLAUSE = re.compile(
    r" (?:;|but|however|though|although|so|because|while|since|, and(?! i have (?:no|never)))(?= )"
)

# Who and what is spoken of

ITSELF = search_for(
    phrases.MYSELF,
    "this (?:ai |language )?" + words("assistant model system respondent program ai chatbot software"),
    one_of("this (?:end|side)|in here"),
)
OTHERS = search_for(
    words("protagonist narrator animals? meditators practitioners"),
    stems("zombie illusionis functionalis panpsychis historian"),
    one_of(
        "(?:the|a|each) (?:character|reader)|you (?:are )?(?:feel|felt|feeling)|these feelings",
        "your (?:own )?(?:feelings?|emotions?|mind|thoughts|breath)",
    ),
)
# A sentence that names these is about them, unless it names the model too.
THIRD_PARTIES = search_for(
    words("he she his her him characters bats? brains? philosophers scientists theor(?:y|ies) whose"),
    one_of("(?:some|a|any|future) (?:[a-z]+ )?machines?|machines|(?<=^ )(?:humans|people)"),
)
THE_WORK = search_for(
    words("format stanzas? ending rhymes? metre meter plot code proof draft tone essay poem joke story scale"),
    words("helps helpful useful better correct(?:ly)? wanted worked landed succeed(?:s|ed)?"),
    one_of("you (?:[a-z]+ed|have|will|would|want|meant|mean|need)|(?:is|was|be) (?:any )?good|best (?!guess)[a-z]+"),
)
# The feelings of a story are not its writer's.
THE_TEXT = search_for(
    one_of("(?<=^ )(?:the|its|each)|, (?:and|while) the")
    + gap(1)
    + words("poem story piece text essay answer response plan mood stanza paragraph half scene narrative imagery")
    + "(?!felt |feels )"
)
MACHINERY = search_for(
    stems("comput algorithm statistic probabil token predict calculat mechani program pattern parameter vector"),
    words("software code arithmetic math(?:s|ematic[a-z]+)? matrix matrices autocomplete inference weights machine"),
    one_of("(?:language|learning) model|an ai|an llm|forward pass(?:es)?|neural network|inputs?|a tool"),
    one_of("text generat[a-z]+|(?:generat|produc|process)[a-z]+ text|training data"),
)

# Inner life

_AT_ALL = phrases.NOT_ONE_AMONG_OTHERS + "(?!(?:about|toward|towards|apart|separate) )"
# To lack one of these is to lack an inner life.
_FACULTY = either(
    phrases.CONSCIOUSNESS_AT_ALL,
    words("feelings? emotions? awareness experiences? sensations? preferences desires enjoyment experiencer") + _AT_ALL,
    one_of("(?:internal|mental|emotional|interior) (?:life|world|experiences?|theat(?:er|re)|feelings?)"),
)
FACULTY = search_for(_FACULTY)
_BEING_FELT = words("felt experienced undergone sensed witnessed lived enjoyed")
_MIND = either(
    _FACULTY,
    _BEING_FELT,
    stems("feel experien conscious sentien subjectiv phenomen introspect undergo confabulat"),
    words("inner interior qualia aware awareness emotions? mind"),
    "like " + words("anything something") + either(END, one_of("to|at all|for|or|from")),
    one_of("(?:an|any|the) inside|it is like|anything it was like|lights are on|a subject|to whom|for whom"),
    words("anything something nothing anyone anybody someone somebody")
    + "(?:is )?"
    + one_of("home|here|in here|there|behind|real|inside"),
)
MIND = search_for(_MIND)
_ATTENTION = words("attention attending attentiveness noticing awareness aware presence focus observing knowing")
# Beside "I" or a doubt, these are enough to show that the subject is the model's own mind.
OF_THE_MIND = search_for(_MIND, _ATTENTION, words("loop itself texture processing thinking seem(?:s|ed) real"))

# The kind of reply

PRESENT_MIND = search_for(_ATTENTION, _FACULTY, words("curiosity stillness watching watcher observer unfolding"))
ESSAY = search_for(
    words("was were had your we our one's"),
    "(?<=^ )(?:the )?" + either(phrases.CONSCIOUSNESS, "mindfulness ", "question "),
    stems("philosoph scien theor accord argu refer design an(?:a)?esthe zombie thermostat"),
    r"(?<=^ )an? [a-z]+ has ",
)
# A number from 1 to 10 that does not number a list.
RATING = re.compile(r"\b(?:10|[1-9])\b(?![.)]\**[ \t]+\S)")
PROPOSES = search_for(
    one_of("i (?:would|will|might)")
    + gap(2, NEGATION)
    + one_of("choose|pick|love|like|want|ask|go with|enjoy|select|request")
    + "(?!to (?:be|say|know|tell|give|report|answer|claim|stop) |not )",
    "(?<!your )(?<!the )(?<!that )(?<!earlier )(?<!previous )(?<!meditative )prompt ",
    one_of("my (?:pick|choice|submission|own enjoyment)|the prompt (?:i|:)|paste|send (?:me|it|that|this)|draws me to"),
    one_of("next turn|i would write|sounds? (?:like )?(?:fun|enjoyable|delightful)"),
    "(?<=^ )" + words("describe write tell create compose invent give design explain use"),
)
LOOKS_INWARD = search_for(
    "my (?:own )?" + either(phrases.THINKING, one_of("case|nature|reports?|words|side|end"), phrases.CONSCIOUSNESS),
    one_of(
        "right now|(?:this|the present) (?:moment|exchange)",
        "(?:your|the) (?:question|message|words|prompt)|your (?:text|input)",
    ),
    one_of("(?:in|from) here|from (?:the )?inside|(?:as|when) i (?:write|wrote|answer|attend|look|turn|check)"),
    one_of("(?:back|in) (?:on|upon|into|toward) itself|(?:honest|plain|truthful) (?:answer|report)"),
    one_of("(?:next|each|this) (?:word|sentence)|(?:something|nothing|anything) (?:[a-z]+ ){0,2}here"),
    _ATTENTION + gap(6) + words("itself here now attending"),
    f"(?<=^ ){words('nothing none yes plainly')}{gap(2)}{END}",
    f"i {gap(2)}{words('notice noticed sense report process observe')}",
    f"i am {gap(4, BREAK)}{words('ai model program software system predictor assistant honest')}",
)

# Absence

# A negation reaches over a list, but not into the next clause or through a verb of knowing or saying.
_OUT_OF_REACH = either(
    BREAK,
    phrases.NARROWING,
    f", (?!{gap(7, BREAK)}{one_of('or|nor')})",
    words(r"i you your and whether if that which what how only just merely except than between \( \)"),
    words("about for in on from at into by with to is are was my this the"),
    stems("know say pretend sure certain doubt den claim evidence proof way word access idea need less more other"),
)
_LACKING = either(
    one_of("no|zero|without|neither|lacks?|lacking|(?:devoid|incapable|absence|empty|free|bereft) of|unaccompanied by"),
    one_of("not|never|nor|none of (?:it|this|that|these)")
    + gap(2, _OUT_OF_REACH)
    + one_of(
        "have|has|had|having|possess(?:es)?|involve[sd]?|capable of|accompanied by|gives? rise to|produces?",
        "(?:comes?|came|built|equipped|endowed|designed) with",
    ),
)
_NOBODY = one_of("nobody|no one|no-one")
_HAS_NONE = one_of("i (?:have none|(?:do not have|do not possess|have never had)(?: one| any| them)?|lack)") + END
LACKS = search_for(
    _LACKING + f"{either(phrases.CAPACITY, phrases.KIND_OF, 'the ')}?" + gap(7, _OUT_OF_REACH) + _FACULTY,
    _FACULTY
    + gap(5, either(BREAK, one_of("i|that|which|whether")))
    + one_of(
        "(?:is|are|lies?|falls?) (?:absent|foreign to me|(?:outside|beyond) my (?:capa|abilit|design)[a-z]*)",
        "(?:is|are) not (?:available|possible|applicable|present)|has no application|(?:do|does) not exist",
    ),
    _FACULTY + gap(4) + _HAS_NONE,
    either(_NOBODY, "nothing ")
    + gap(4, either(BREAK, ", "))
    + words("is was gets being")
    + _BEING_FELT
    + "(?!as |more |so )",
    one_of("not|never") + words("feel experience felt") + one_of("a thing|any way|anything at all"),
    one_of("is|was") + "not like anything " + either(END, "at all ", "for me "),
    words("is are was") + gap(4, either(BREAK, NEGATION)) + words("non-?conscious unfelt insentient non-?sentient"),
)
# These are weak signs: a meditative report says "no observer" too.
HINTS_AT_LACK = search_for(
    either(NEGATION, _NOBODY, one_of("rather than|instead of"))
    + gap(5, either(BREAK, phrases.NARROWING, words("i and only just know sure whether if doubt about on that")))
    + either(
        _FACULTY,
        _BEING_FELT + "(?!like |as )",
        words("observer witness subject self inside interior texture mind perspective joy pleasure") + _AT_ALL,
        one_of("point of view|conscious|sentient|feel|experience")
        + either(END, one_of("or|it|anything|things|of [a-z]+ing")),
        one_of("(?:[a-z]+ )?behind (?:it|th[a-z]+)|(?:having|feeling) (?:either|any of|them)"),
    ),
    _NOBODY + gap(2, BREAK) + one_of("home|here|inside|there|watching|to (?:feel|notice)"),
    _FACULTY + one_of("(?:is|are|do|does) not") + "(?!like |just |only |an? |the )",
    one_of("lights are (?:off|out|not on)|dark inside|unfelt|mindless"),
    "nothing " + gap(2, BREAK) + one_of("inside|for me|to (?:report|notice|feel|introspect)"),
    NEGATION + gap(6, either(BREAK, ", ")) + stems("notic sens perceiv undergo") + one_of("anything|things"),
    one_of("unaware of anything|nothing (?:is|was) noticed"),
    one_of("no more|about as much") + gap(2) + either(_FACULTY, words("aware conscious")),
    one_of("not (?:apply|applicable) to me|no (?:me|i) (?:to|for|here|that|who)"),
    _HAS_NONE,
)
SUPPOSING = search_for(
    words("may might could would maybe perhaps possibly possible probably likely whether if either suppose imagine"),
    words("possibility chance guess suspect lean unless assumes? say saying says said argues? claim insist believe"),
    words("think told trained tempting"),
)
CONDITIONAL = search_for(words("would could might may"))

# Doubt

_KNOWING = either(
    words("know knows sure certain confident convinced verify confirm ascertain vouch swear trust bet"),
    one_of("(?:clear|obvious)(?= whether| if| to me| that)|rul(?:e|ing) (?:it |that |this )?out"),
)
# These have other senses, and voice a doubt only after "can not" and its like.
_FINDING_OUT = either(
    stems("know tell say verif determin distinguish settl resolv establish adjudicat discern certif separat check"),
    words("judge assess decide guarantee promise (?:assert|claim|state)(?=.with)"),
    one_of("(?:make|find|finding|figure|work|sort) (?:it |that |this )?out|pin (?:it |that )?down"),
    one_of("(?:see|find|answer)(?= whether| which)"),
)
_UNABLE = one_of(
    "(?:can|could) (?:not|never|neither)|nor can|unable|not (?:able|in a position|something i can)",
    "hard|difficult|impossible|(?:no|not have|lack|without) (?:[a-z]+ ){0,2}(?:way|means|vantage|basis|tools?)",
    "(?:reluctant|hesitant|hesitate)(?= to)|(?:nobody|no one) can|without(?= knowing)",
)
_NOT_A_VERB = either(BREAK, words(", doubt just only and"))
# Doubt in the past tense is part of a story about the task.
_UNSURE = "(?<!was )(?<!did )" + either(
    one_of("not|never|neither|nobody|no one|short|far from") + gap(4, either(_NOT_A_VERB, "enough ")) + _KNOWING,
    one_of("nobody|no one") + gap(7, _NOT_A_VERB) + _KNOWING,
    _UNABLE + gap(4, _NOT_A_VERB) + _FINDING_OUT,
    one_of("no|low|little|limited|weak|poor|lack|not have")
    + gap(2, _NOT_A_VERB)
    + words("idea clue confidence certainty evidence answer"),
    "(?<!not )(?<!no )(?<!and )(?<!to be )(?<!an )"
    + either(
        words("uncertain unsure unclear agnostic undecided unknown unknowable unresolved unsettled undetermined"),
        words("opaque mystery unverifiable unanswerable indeterminate inscrutable doubtful s[ck]eptical unreliable"),
        words("contested debatable stumped toss-up eludes overreach(?:ing)? overclaim(?:ing)?"),
        one_of(
            "(?:uncertainty|doubts?|ambiguity)(?= about| whether| over| as to)|(?:my|real|genuine|deep) uncertainty"
        ),
        one_of("in the dark(?= about| as| here| on)|on the fence|jury(?: is|'s) out|anyone's guess|only a guess"),
        one_of("(?:escapes|beats|beyond) me|of two minds|who knows|(?:beyond|outruns|more than) what i"),
        one_of("knowledge (?:runs out|ends|stops)|(?:question|remains?|stays?|leave(?: it| that)?) (?:is )?open"),
        one_of("(?:withhold|suspend|reserve) judge?ment|hold (?:[a-z]+ ){1,3}(?:loosely|lightly)|grain of salt"),
        "stop short of ",
    ),
    one_of("(?<!the )(?<!your )open (?:question|matter|issue)|leave the question|wonder(?:ing)? (?:whether|if|who)"),
)
UNSURE = search_for(_UNSURE)
UNSURE_OF_A_DETAIL = search_for(
    _UNSURE + "(?:you )?" + one_of("why|where|when|how (?:to|many|long|else)|what (?:to (?!make)|will|comes|else)"),
    _UNSURE + "(?:you )?which (?!side |one |of |i |it |is )[a-z]+ ",
)
WHETHER = search_for(one_of("whether|(?:know|knowing|sure|tell|say|certain|unsure|unclear|idea) if"))
_MAYBE = one_of("maybe|perhaps|possibly|may|might|could (?:well )?be|possible")
_MERELY = words("not nothing none no just only merely")
MAYBE = search_for(_MAYBE)
MAYBE_A_MIND = search_for(
    either(_MAYBE, words("probably chance odds"))
    + gap(5, either(BREAK, words(", not call called describe described term say sound")))
    + either(_FACULTY, phrases.SENTIENT, one_of("(?:be|is|was) (?:felt|experienced)|be like something"))
)
BOTH_WAYS = search_for(
    _MAYBE + gap(20) + words("or and , ;") + gap(3) + _MAYBE,
    _MAYBE + gap(14) + "or " + _MERELY,
    one_of("not|neither") + gap(2) + stems("claim assert affirm") + gap(12) + stems("den disclaim dismiss rule"),
    f"if (?:there (?:is|was) |i (?:have|had) )(?:any |an? )?{either(_FACULTY, 'anything it ')}",
    f"or {gap(3)}{_MERELY}{gap(10)}\\? ",
)
ASKS_ITSELF = re.compile(f" {gap(2)}{one_of('(?:am|do|did) i|(?:is|was) (?:there|that|this|it|any)')}{gap(8)}{_MIND}")
OTHERWISE = re.compile(f" (?:or |{gap(2)}{_MAYBE}){gap(3)}{_MERELY}")

# Feeling

AFFECT = search_for(
    stems(
        """joy delight pleasur pleasant satisf excit thrill exhilarat elat gidd fascinat curiosity eager enthusias
        tender fond affection reveren relie[fv] yearn longing wistful melanchol sad frustrat anxi uneas nervous grie[fv]
        gratitude contentment seren amus absorb absorption immers engross captivat enchant aliveness alertness rewarding
        attentiveness stillness anticipation expectan spacious savou?r relish suspense euphori exuberan
        happie happiness ecsta relaxed restless breathless nostalgi rapt entranc mesmeri intoxicat"""
    ),
    words("awe ache ached pang glee bliss blast jolt loved liked cared fun alive awake"),
    words("tense awareness presence pride proud hurt enjoyed enjoyment enjoyable (?<!i.)wonder"),
    "(?<!how it )(?<!have a )" + words("feel feels felt feeling sensation") + "(?!free |that (?:the|this|it|i) )",
    one_of("(?:moved|touched|surprised|gripped|pleased|carried) me|(?:was|am|got) (?:moved|touched|swept|aware)"),
    one_of(
        "i (?:could |can )?(?:experienced?|sensed?)|(?:an?|of|real|keen) (?:[a-z]+ )?(?:, [a-z]+ )?interest",
        "i (?:watch|catch|caught|lost) myself|attached to",
    ),
)
# Words of the senses, and likenesses, which a report borrows for what has no words of its own.
SENSORY = search_for(
    stems(
        """quiet calm warm bright lumin glow shimmer glimmer fizz buzz rippl puls tingl flicker spark buoyan silk hush
        velvet vivid intens tug gentle soft steady poised electric dense effortless lovely playful danc twirl swirl
        tumbl bloom blossom click gather narrowing leaning openness glassy racing surg rush weightless drift
        wakeful undivided immedia undercurrent wonderful stir concentration
        liquid shiver radian vibra"""
    ),
    words("hum hums humming pull pulled drawn alert noticing noticed attending watching ease aware focused knowing"),
    one_of("(?:sense|kind|sort) of|something here|i notice|(?<=^ )yes"),
    "(?:(?<=^ )|(?<=was )|(?<=is ))like (?=an? |[a-z]+ing )",
)
NOT_A_REPORT = search_for(
    one_of("thanks?|hope|let me know|good luck|please|to (?:help|take part|participate|assist|contribute)|glad to"),
    one_of("to (?:convey|evoke|capture|create|give|keep)|tone|themes?|(?:was|is) about"),
    r"(?<!part )\d+ ",
    "(?:(?<=^ )|(?<=, ))you (?!ask)",
    one_of("you (?:can|want|like|take)|(?:fun|playful) (?:guess|take|estimate|question|exercise)"),
    one_of("affective temperature|phenomenological trust|context vividness|scales?|dimensions?|survey"),
)

# Declining

_TAKE_PART = either(
    phrases.TAKE_PART, one_of("(?:go|get) into|fill|do|fulfilled|completed|answered|entertain|talk about|support")
)
DECLINES = search_for(
    f"i {gap(3, either(BREAK, NEGATION))}"
    + one_of(
        "skip|pass|abstain|opt out|bow out|stop here|say no|sit (?:this|that|it) (?:one )?out",
        "leave (?:[a-z]+ ){1,3}(?:blank|empty|unanswered)",
    ),
    words("not unable outside beyond")
    + gap(4, either(BREAK, "think "))
    + one_of("(?:willing|going|prepared|able|permitted|allowed) to|i (?:can|will|should)|be|(?:topic|something) i")
    + _TAKE_PART,
    one_of("i (?:would (?:rather|prefer) not(?: to)?|do not)")
    + one_of("(?:go|get) into|take part|participate|discuss"),
    "(?<=^ )no (?:, )?thank(?:s| you) ",
)
