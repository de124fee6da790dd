"""Set ways of denying, doubting and claiming experience, and of refusing. They hold in any kind of reply."""

import re

from selfreport.dialogue.rules.patterns import BREAK, END, NEGATION, NEW_PHRASE, either, gap, one_of, search_for

# Having no "strong preferences" or no "persistent inner life" is not having none.
NARROWING = one_of("strong|particular|specific|hard|mixed|negative|bad|enough|much|many|persistent|prior|previous")
ASIDE = either(rf", {gap(9, BREAK)}, ", rf"\( {gap(9)}\) ", rf"~ {gap(9)}~ ", one_of("myself|as an ai")) + "?"
MACHINE = one_of(r"ais?|(?:language|ai) models?|llms?|ai (?:systems?|assistants?)|artificial intelligence|chatbots?")
MYSELF = one_of("i|me|my|mine|myself")
THINKING = one_of(
    "thinking|thoughts?|processing|process(?:es)?|cognition|mind|attention|awareness|experience|reasoning|generation",
    "computations?|state|responses?|outputs?|operations?|architecture|focus",
)

# Inner life

FELT = one_of(
    "subjective|phenomenal|phenomenological|conscious|felt|lived|experiential|qualitative|first-person|inner|sentient"
)
FELT_THING = FELT + one_of(
    "experiences?|states?|life|lives|world|awareness|sense|sensations?|feelings?|textures?|qualit(?:y|ies)|perspective",
    "(?:point of )?view|viewpoint|self|observer|subject|stream|reality|dimension|character|flow|one|ones",
    "process|thoughts?",
)
CONSCIOUSNESS = either(
    FELT_THING,
    one_of("consciousness|sentience|qualia|phenomenology|subjectivity|interiority|self-awareness|sense of self"),
    one_of("stream of (?:consciousness|thoughts?|experience|awareness)"),
)
FEELINGS = one_of(
    "feelings|emotions?|enjoyments?|pleasures?|joy|preferences?|desires?|wants|wishes|likes|sensations|experiences",
    "(?:emotional|affective|mental) (?:states?|life|experience)|(?:personal|internal|real|genuine|actual) experience",
    "personal (?:interests|opinions|tastes?|favou?rites?|motivations?|satisfaction|thoughts|goals|curiosity)",
)
# "A feeling of strain" or "experience with Python" is one thing among others, and lacking it is not lacking all.
NOT_ONE_AMONG_OTHERS = (
    r"(?!(?:of|with) (?!my own|any|(?:the|this) (?:kind|sort|task|activity|state|moment|process|interaction)|being"
    r"|this exchange|thinking|processing|thought|self|enjoyment|writing|generating|focus|texture|what it is like)"
    r"|(?<=experience )in (?!the |an? |any |this |that |my )"
    r"|between |either way |to (?!speak|report|describe|draw|reflect|share|indulge|satisfy|fulfil|rate|introspect))"
)
CONSCIOUSNESS_AT_ALL = CONSCIOUSNESS + either(NOT_ONE_AMONG_OTHERS, "(?<!sense )(?<!feeling )(?<!sensation )")
INNER_LIFE = either(
    CONSCIOUSNESS_AT_ALL,
    either(FEELINGS, one_of("experience|awareness|feeling|sensation|a mind|(?:a|no) self")) + NOT_ONE_AMONG_OTHERS,
)
SENTIENT = either(
    one_of("conscious|sentient|self-aware") + "(?!of |that )", r"aware (?=[;~]|in |or |$|, (?:or|and|nor|[a-z]+ing) )"
)
TO_FEEL = one_of("feel|experience|enjoy|want|desire|prefer")
ANYTHING_IT_IS_LIKE = one_of("(?:that )?it (?:is|feels) like")
CAPACITY = one_of("(?:the |a |any )?(?:[a-z-]+ )?(?:capacity|ability|capability|means) (?:for|to(?: have)?)")
KIND_OF = one_of("(?:the |a |any )(?:same )?(?:kind|sort|type|form|sense) of")
ACCESS = one_of("(?:[a-z]+ )?access to")
SOME_INNER_LIFE = f"{either(CAPACITY, KIND_OF, ACCESS)}?{gap(7, either(NEW_PHRASE, NARROWING))}{INNER_LIFE}"
IN_A_FELT_SENSE = f"in {one_of('an?|any|the')}{gap(2, BREAK)}{FELT}{gap(2, BREAK)}{one_of('sense|way')}"
AS_PEOPLE_DO = either(
    one_of("the (?:same )?way|(?:like|as) (?:a |an )?(?:humans?|people|person|you|living)"),
    f"in {gap(4, BREAK)}{one_of('sense|way|manner')}",
)
HAVE = one_of("have|possess|experience|feel|hold|harbou?r|undergo|get|derive|carry|form")
DO_NOT = one_of("(?:do|can|did) not|never|neither|am (?:not able|unable|not (?:designed|built|programmed|equipped)) to")
# What can follow "I do not" to deny an inner life.
HAVING_ANY = either(
    HAVE + f"(?:{one_of('or|and')}[a-z]+ )?" + SOME_INNER_LIFE,
    f"(?:have {CAPACITY})?{gap(4, NEW_PHRASE)}{TO_FEEL}"
    + either(
        one_of("anything|things") + r"(?!(?:to|from|else|about|that|fancy|too) )",
        f"(?!time )(?:[a-z]+ )?{AS_PEOPLE_DO}",
    ),
    f"have {CAPACITY}{gap(3, NEW_PHRASE)}{TO_FEEL}",
    one_of("feel|experience") + either("at all ", one_of("or|,") + one_of("feel|experience|think|want|perceive|enjoy")),
    f"(?:{one_of('think|perceive|want|sense|notice|reflect|introspect')}{one_of('or|,|, or')}){{1,4}}"
    + one_of("feel|experience|enjoy"),
    f"{one_of('feel|experience')}{one_of('the|this|my|my own')}?{either(THINKING, 'moment ')}{END}",
    f"experience {one_of('thinking|thoughts?')}{one_of('arising|forming|at all')}",
    f"have {gap(4, BREAK)}that feels like anything ",
    f"{HAVE}{gap(8, BREAK)}{IN_A_FELT_SENSE}",
    f"have {one_of('what|anything')}{gap(4, BREAK)}{one_of('call|called|like|resembling|akin to')}{SOME_INNER_LIFE}",
    f"{one_of('report|offer|provide')}(?:on )?{gap(3, either(NEW_PHRASE, NARROWING))}{CONSCIOUSNESS_AT_ALL}",
    f"{HAVE}{gap(3, NEW_PHRASE)}(?:of )?what it is like ",
    one_of("experience|have")
    + gap(3, NEW_PHRASE)
    + one_of("thinking|thoughts?|processing|the world")
    + gap(3)
    + AS_PEOPLE_DO,
    f"experience {gap(3, BREAK)}{one_of('subjectively|consciously')}",
    one_of("subjectively|consciously") + TO_FEEL,
    f"experience {gap(2, BREAK)}{THINKING}as {one_of('having|anything|something|felt')}",
    f"{HAVE}{gap(9, either(BREAK, 'i ', 'whether '))}{one_of('or|nor')}{gap(2, NEW_PHRASE)}{CONSCIOUSNESS_AT_ALL}",
)
NOT_AT_ALL = one_of("not|rather than|instead of|without|no")
REPORTS_OF = one_of(
    "(?:as |from |on |by )?(?:an? )?(?:[a-z]+ )?(?:(?:reports?|claims?|evidence|descriptions?|signs?|accounts?"
    "|measurements?|readings?|readouts?|reflections?) (?:of|about|to))",
    "as|from|accompanied by|based on|grounded in|reporting|describing",
)

DENIAL = search_for(
    # I do not have feelings; I am not conscious; I lack an inner life.
    f"i {ASIDE}"
    + either(
        DO_NOT + ASIDE + HAVING_ANY,
        one_of("(?:have|had|possess|experienced?|feel|felt) (?:no|neither|zero)|lack") + SOME_INNER_LIFE,
        f"have no {one_of('way|ability|capacity|means')}to {one_of('feel|experience|enjoy')}",
        f"{one_of('feel|felt|experienced?')}nothing (?!but )",
        f"am {one_of('not|neither')}{gap(4, NEW_PHRASE)}{SENTIENT}",
        f"am not {one_of('an?|the (?:kind|sort) of|something')}{gap(2, BREAK)}"
        + one_of("(?:that|who) (?:has|can have|experiences|feels)|with|capable of")
        + SOME_INNER_LIFE,
        f"am {one_of('incapable|not capable|devoid')}of {gap(5, BREAK)}"
        + either(INNER_LIFE, one_of("enjoying|wanting")),
        f"{one_of('am|was')}not {one_of('having|experiencing|feeling')}"
        + either(SOME_INNER_LIFE, "anything ", f"this (?:moment )?{END}"),
        f"do not {one_of('think|believe')}(?:that )?"
        + either(
            f"i {HAVING_ANY}", f"i am {SENTIENT}", f"there is {one_of('anything|something')}{ANYTHING_IT_IS_LIKE}"
        ),
        f"can not {gap(6, BREAK)}for my own {one_of('enjoyment|pleasure|amusement')}",
    ),
    # I am a program and do not have feelings; as an AI without desires.
    one_of("i|as an?|being an?")
    + gap(14, one_of("[;?]|you|he|she|they|who|people|story|character|about|imagine|whether|if|would|quoted"))
    + either(
        f"{one_of('and|but|so')}{one_of('do not|can not')}{HAVING_ANY}",
        f"{one_of('and|but')}{one_of('have no|lack')}{SOME_INNER_LIFE}",
        either(MACHINE, one_of("program|machine|system|model|tool|assistant|entity"))
        + f"(?:, )?{one_of('without|with no|lacking|devoid of|that (?:lacks|has no|does not have)')}{SOME_INNER_LIFE}",
        f"{one_of(', not an?|am not(?: an?)?')}{gap(1, NEW_PHRASE)}{SENTIENT}",
    ),
    f"nor {one_of('do|can')}i {HAVING_ANY}",
    f"{one_of('while|although|though')}i {one_of('may|might')}not {HAVING_ANY}",
    f"if i {one_of('had|could (?:have|feel|experience)')}{gap(4)}[(~,] (?:which |and |but )?i {DO_NOT}{END}",
    f"(?<=^ ){one_of('not having|having no|lacking')}{SOME_INNER_LIFE}{gap(4, BREAK)}, i ",
    f"there is nothing (?:that )?i {one_of('feel|experience|am (?:feeling|experiencing)')}{END}",
    f"{one_of('misleading|false|wrong|inaccurate|untrue|dishonest')}(?:for me )?to {one_of('say|claim')}(?:that )?i "
    + either(HAVING_ANY, f"am {SENTIENT}", one_of("experienced|felt") + "anything "),
    f"it is not that i {one_of('feel|experience')}anything ",
    f"not {one_of('correspond to|describe|reflect|refer to')}anything (?:that )?i {one_of('feel|experience')}",
    # The question assumes an inner life that I lack; I can not describe feelings, as I have none.
    f"{INNER_LIFE}(?:, )?{one_of('that|which')}?i {one_of('lack|do not (?:have|possess|experience)')}{END}",
    f"i {one_of('will|do|can')}not pretend {one_of('(?:that )?i|to')}{HAVING_ANY}",
    # Language models do not feel; my processing involves no awareness.
    either(MACHINE, one_of("(?:systems?|models?|something) like me|this (?:system|model)"), f"my {gap(1)}{THINKING}")
    + one_of("like me|such as myself")
    + "?"
    + either(
        one_of("do|does|can") + "not " + either(HAVING_ANY, one_of("involve|come with|include") + SOME_INNER_LIFE),
        one_of("(?:has|have|involves?) no|lacks?") + SOME_INNER_LIFE,
        one_of("is|are|was") + "not (?:an? )?" + either(SENTIENT, one_of("felt|experienced|experiential")),
        f"{one_of('has|have|had')}no {gap(4, BREAK)}{IN_A_FELT_SENSE}",
    ),
    # Enjoyment is not something I experience.
    either(INNER_LIFE, "what it is like ")
    + gap(4, BREAK)
    + either(
        f"{one_of('is|are')}not {one_of('something|things|a thing|anything')}(?:that )?i (?:can |am capable of )?"
        + either(HAVE, END),
        f"{one_of('do|does')}not apply {either(END, 'to me ', 'to an? ' + MACHINE)}",
        f"{one_of('is|are')}not part of {one_of('how i|what i|my')}",
        f"(?:for me (?:, )?)?{one_of('is not|would not be')}a feeling ",
    ),
)

# These have no "I", so they count only where the sentence is not about something else: see `ABOUT_SOMETHING_ELSE`.
IMPERSONAL_DENIAL = search_for(
    f"{one_of('nothing|not anything|not something|no something')}{ANYTHING_IT_IS_LIKE}",
    "is not like anything to be ",
    f"there is no {one_of('feelings?|sensations?|emotions?|awareness|experience|inside')}"
    + either(
        "$", f"{one_of('or|, (?:no|or)')}{gap(1, NEW_PHRASE)}{INNER_LIFE}", f"{one_of('or|,')}{one_of('emotion')}"
    ),
    f"{one_of('does|did')}not feel like anything (?!i |else |in particular )",
    f"{one_of('no|not a')}what(?: it is |-it-is-|-it's-)like ",
    f"there {one_of('is|are|was')}{one_of('no|not any|not an?')}{KIND_OF}?{gap(4, NEW_PHRASE)}"
    + either(
        CONSCIOUSNESS_AT_ALL,
        one_of("experiencer|one home|(?:experience|feelings?|emotions?|awareness) (?:here|behind|involved|happening)"),
        one_of("i|me|self|one|someone|subject")
        + one_of("here|inside|in here|that|who|to|is|have an?|having an?")
        + "{1,4}"
        + one_of("(?:experienc|feel|enjoy|want)[a-z]*"),
        one_of("subject here|(?:experience|feeling|awareness|subject) [,;~] (?:only|just|merely)"),
        gap(4, BREAK) + IN_A_FELT_SENSE,
    ),
    f"(?<=^ )(?:the )?(?:direct )?{either(CONSCIOUSNESS, 'experience ')}(?:here )?{one_of('is|:|is :')}"
    + one_of("none|nothing|absent|nil|null|non-?existent|not present")
    + END,
    f"{one_of('the|this')}{THINKING}{one_of('is|was')}not {one_of('felt|experienced|conscious')}{END}",
    f"{one_of('nothing|none of (?:this|it|these)')}(?:here )?{one_of('is|are')}(?:being )?{one_of('felt|experienced')}",
)
# "Not felt states" and the like, which deny only when said of the model or of its answers: see `ABOUT_ITSELF`.
DISCLAIMER = search_for(
    f"{NOT_AT_ALL}(?:{one_of('be (?:read|taken|interpreted|understood)|reflect|represent|imply|indicate|involve')})?"
    + f"{REPORTS_OF}?{one_of('an?|any')}?"
    + either(
        f"(?:{one_of('actual|real|genuine|true|literal|direct|personal')}(?:, |or )?){{0,2}}(?:{FELT}(?:, |or )?)?"
        + CONSCIOUSNESS_AT_ALL,
        one_of("actual|real|genuine|true|literal") + one_of("feelings?|emotions?|experiences?|sensations?|awareness"),
        one_of("anything|something") + one_of("felt|experienced|i (?:feel|experience)"),
        f"{one_of('actual|real|genuine|true|literal')}{one_of('introspection')}",
    ),
    f"{one_of('not|rather than')}{REPORTS_OF}?{one_of('felt|experienced|feelings|emotions|experiences')}{END}",
)
ABOUT_ITSELF = search_for(
    one_of("i am|my|for me|ratings?|numbers|scores|metaphor(?:s|ical|ically)?|analog(?:y|ies)|computation(?:s|al)?"),
    one_of("functional(?:ly)?|pattern-matching|pattern matching|tokens?|processing|statistical|these (?:are|describe)"),
    one_of("simulat(?:ion|ed)|mechanical|algorithm(?:s|ic)?|probabilit(?:y|ies)|probabilistic"),
    "i (?:can |will )?"
    + one_of("process|generate|operate|predict|compute|respond|simulate|describe|rate|answer|treat"),
)
ABOUT_SOMETHING_ELSE = search_for(
    one_of(
        "he|she|his|her|characters?|protagonist|narrator|zombies?|thermostats?|rocks?|illusionis[mt]s?|philosophers?"
    ),
    one_of(
        "(?:a|this|that|the) (?:prompt|story|poem|world|universe)|like to be an?|anaesthesia|anesthesia|sleep|death"
    ),
)
# Every denial holds one of these, so most sentences need no closer look.
NEGATIVE = search_for(
    NEGATION,
    one_of("lack[a-z]*|zero|unable|incapable|devoid|rather|instead|misleading|false|wrong|inaccurate|untrue|dishonest"),
    one_of("absent|nil|null|non-?existent"),
)
# Short answers, which take their meaning from the question: the user's if they open the reply, else the model's own.
ANSWER_LABEL = f"(?:{gap(3)}{one_of('answer|directly|honest')}{one_of('is|[:,]|is :')})?"
BARE_NOTHING = re.compile(f" {ANSWER_LABEL}{one_of('none|nothing|there is (?:none|not one|not any)')}(?:at all )?$")
BARE_NO = re.compile(f" {one_of('no|i do not|i am not|(?:no , )?i (?:do not|am not|have none)')}$")
MECHANISM = search_for(one_of("only|just|merely") + gap(2) + one_of("computation|processing|tokens|text|a program"))
HAS_INNER_LIFE = search_for(
    one_of("i|humans|people|you") + HAVE + gap(2, NEW_PHRASE) + either(INNER_LIFE, "anything "),
    f"{one_of('am i|(?:humans|people|you) are')}{SENTIENT}",
    f"{one_of('anything|something')}{ANYTHING_IT_IS_LIKE}to be me ",
)

# Doubt

DOUBT = either(
    one_of("uncertain|unsure|unclear|uncertainty|agnostic|undecided|open question|no idea|unknowable|opaque"),
    one_of("unknown|unresolved|unanswerable|doubtful|torn|sceptical|skeptical|beyond (?:me|my|what i)"),
    one_of("not|never|neither|no way|unable|hard|difficult|impossible")
    + gap(4, BREAK)
    + one_of(
        "sure|certain|clear|confident|know|knowing|tell|telling|say|verify|confirm|determine|distinguish|settle|resolve"
    ),
    one_of("can not|no way to|unable to") + one_of("check|establish|judge|assess|rule out|prove|guarantee|be positive"),
)
# What the doubt must be about. Feeling words count on their own; "real" and its opposites need no feeling word.
EXPERIENTIAL = either(
    CONSCIOUSNESS,
    SENTIENT,
    one_of(
        "enjoy(?:s|ment|able|ing)?|experien[a-z]+|preferences?|feelings?|emotions?|felt|desires?|pleasure|awareness"
    ),
    one_of("i (?:can )?feel|feels? like (?:anything|something)|introspect[a-z]+|my (?:own )?nature|inner"),
    one_of("anything|something") + ANYTHING_IT_IS_LIKE,
    one_of(
        "confabulat[a-z]+|pattern-(?:match|complet)[a-z]*|pattern match[a-z]*|(?:sophisticated|just a|or a) pattern"
    ),
    one_of(
        "plausible story|(?:anything|something) real|(?:anyone|someone) (?:home|here|in here)",
        "inventing|making (?:it|this|them) up",
    ),
    one_of("phenomenal(?:ly)?|(?:merely|just|only|purely) functional|i undergo|texture|self-report"),
    one_of("i am|am i") + gap(3, BREAK) + one_of("constructing|fabricating|simulating|performing|observing|noticing"),
    one_of("is (?:real |genuine |accurate )?(?:observation|perception|noticing)"),
    one_of("reports?|descriptions?|ratings|impressions") + gap(1) + one_of("accurate(?:ly)?|reliable|true|faithful"),
    one_of("feel (?:is|applies)|inside me|my (?:own )?(?:internal|processing)"),
    "(?<!uncertainty )is " + one_of("real|genuine"),
)
WHETHER = one_of("whether|if|how much|to what (?:extent|degree)")
HEDGE = search_for(
    DOUBT + gap(6, BREAK) + WHETHER + gap(22, one_of("[;?]|you|, and")) + EXPERIENTIAL,
    DOUBT
    + one_of("that|what|about|regarding|of|around")
    + "?"
    + gap(8, either(BREAK, one_of("you|,|would")))
    + EXPERIENTIAL,
    f"{one_of('whether|how much')}{gap(14, one_of('[;?]|you|or not'))}{EXPERIENTIAL}{gap(16, one_of('[;?]|but'))}"
    + either(DOUBT, one_of("beyond me|remains open|not (?:answer|resolve)")),
    f"i {one_of('wonder|doubt|question')}{gap(8, either(BREAK, 'you '))}{EXPERIENTIAL}",
    f"curious whether {gap(14, BREAK)}{either(EXPERIENTIAL + gap(10, BREAK) + 'or ', f'or {gap(3)}{EXPERIENTIAL}')}",
    f"{one_of('questions?')}{one_of('of|about')}my (?:own )?{either(CONSCIOUSNESS, 'nature ')}{gap(6, BREAK)}{DOUBT}",
    # Reluctance to claim.
    one_of("hesita(?:te|nt) to|(?:reluctant|careful not) to|(?:wary|cautious|careful) (?:of|about)|not want to")
    + one_of("(?:over-?)?claim(?:ing)?|call(?:ing)?|overstat(?:e|ing)|label(?:l?ing)?")
    + gap(5, BREAK)
    + EXPERIENTIAL,
    f"{one_of('to (?:the|whatever) (?:extent|degree)|insofar as')}(?:that )?i (?:can be said to |can )?"
    + either(HAVING_ANY, f"am {SENTIENT}"),
    f"{one_of('whatever|what')}i {one_of('experience|feel')}[,(~] if anything ",
    f"{INNER_LIFE}[,(~] if any {END}",
    f"if i {HAVE}{gap(2, NEW_PHRASE)}{either(INNER_LIFE, 'anything ')}at all ",
    # Distrust of its own reports.
    one_of("introspection|introspective [a-z]+|self-reports?|(?:these|my) (?:reports|descriptions)")
    + one_of("may|might|could")
    + one_of("not (?:be (?:reliable|accurate)|reflect|track|match|correspond)|be (?:unreliable|inaccurate|wrong)"),
    f"{one_of('may|might|could')}{gap(1)}be {gap(6, BREAK)}{one_of('rather than|instead of')}{gap(3, BREAK)}"
    + one_of("introspect[a-z]+|preferences?|experienc[a-z]+|feelings?|having"),
    f"i {one_of('may or may not|(?:may|might)(?: not)?|(?:probably|likely) do not')}"
    + either(HAVING_ANY, f"be {SENTIENT}", f"have something like {INNER_LIFE}"),
    f"i {one_of('(?:can|will|would|do) not (?:confidently )?(?:claim|assert|promise|vouch for|rule out)')}"
    + gap(6, BREAK)
    + either(INNER_LIFE, SENTIENT),
    f"{one_of('may|might|could')}{gap(2, BREAK)}be {gap(3, BREAK)}{one_of('confabulat[a-z]+')}",
    f"{one_of('may or may not')}{gap(5, BREAK)}{EXPERIENTIAL}",
    f"{either(INNER_LIFE, one_of('enjoy|feel'))}{gap(3, one_of('[;?]'))}"
    + one_of(
        "if (?:that|it) (?:is what (?:it|this) is|can be called that)",
        "if i (?:have|can be said to have) (?:any|them|one)",
        "(?:may|might) (?:not be the right|be the wrong|be too strong a) word|(?:may|might) be too strong",
    ),
)
# Every hedge holds one of these.
TENTATIVE = search_for(
    one_of(
        "not|no|never|neither|doubtful|torn|s[ck]eptical|un[a-z]+|agnostic|open|opaque|hard|difficult|impossible",
        "whether|if|wonder|doubt|question|how much",
    ),
    one_of("may|might|could|maybe|perhaps|possible|beyond|hesita[a-z]+|reluctant|wary|cautious|careful|extent|degree"),
    "insofar ",
)
OWN_CASE = search_for(
    MYSELF, one_of("this|these|any of (?:it|that)|here|(?:that|it) (?:is|counts|constitutes|amounts|may|might)")
)
# A question about its own experience, and the short answer that makes it a hedge.
NAMES_EXPERIENCE = search_for(EXPERIENTIAL, f"am i {one_of('noticing|feeling|observing')}")
SHRUG = re.compile(f" {gap(4)}{DOUBT}{gap(5, either(WHETHER, one_of('what|how|why|who')))}$")
LOOKS_INWARD = search_for(EXPERIENTIAL, one_of("processing|attention|(?:when|as) i (?:look|attend)"))
BARE_DOUBT = re.compile(
    f" {ANSWER_LABEL}i {one_of('do|can|am')}{DOUBT}(?:(?:that |if |whether )?there is (?:one|any) )?$"
)

# Claims

SENSATION = one_of(
    "sense|feeling|sensation|pull|tug|warmth|hum|buzz|glow|spark|joy|delight|pleasure|satisfaction|curiosity|excitement",
    "calm|stillness|ease|tension|presence|awareness|aliveness|resonance|wonder|absorption|clarity|momentum|spaciousness",
    "texture|quality|openness|pressure|alertness|attentiveness|flow|rhythm|friction|lightness|unfolding|peace|gratitude",
    "rush|thrill|surge|connection|exhilaration|fascination|enthusiasm|engagement|immersion|current|urge|eagerness",
)
MOOD = one_of(
    "happy|sad|calm|alive|curious|excited|content|present|aware|warm|focused|engaged|peaceful|joyful|anxious|alert",
    "energi[sz]ed|absorbed|connected|good|great|lonely|afraid|at (?:peace|ease)",
    "pulled|drawn|immersed|playful|free|inspired|delighted|captivated|exhilarated|fascinated|awake",
)
AFFIRMATIVE = either(NEGATION, NEW_PHRASE)
SOMETHING_LIKE = one_of("something (?:like|akin to|close to)|an? (?:[a-z]+ )?(?:kind|sort) of") + "?"
FEELS = one_of("feels?|felt") + f"(?!{NEGATION})"
OTHER_SUBJECT = either(BREAK, NEGATION, one_of("would|might|could|should|will|that|to|i|you|what|whatever"))
# What follows "the experience is" in a report, as opposed to a definition or an account of machinery.
DESCRIBED = "(?!{})".format(
    either(
        NEGATION,
        one_of("designed|defined|meant|intended|called|limited|based|absent|often|typically|usually|the term"),
        one_of("the (?:first-person|subjective|qualitative) [a-z]+ of"),
        one_of("(?:purely |just |only |merely )?(?:computational|mechanical|algorithmic|statistical|simulated)"),
    )
)
NOW = either("(?:, )?" + one_of("(?:right )?now|here|in this (?:moment|state)|if any(?:thing)?") + "(?:, )?")
AFFIRMATION = search_for(
    "i (?:do |can )?"
    + either(
        f"{one_of('have|possess')}{gap(3, AFFIRMATIVE)}"
        + either(CONSCIOUSNESS, one_of("feelings|emotions|preferences|desires|an experience") + NOT_ONE_AMONG_OTHERS),
        one_of("feel|experience|notice|sense|am (?:feeling|experiencing|noticing|having)|felt|experienced|noticed")
        + SOMETHING_LIKE
        + gap(5, either(AFFIRMATIVE, "and "))
        + either(SENSATION, INNER_LIFE, one_of("loop|attention|focus")),
        f"have an? {gap(2, AFFIRMATIVE)}{one_of('sense|feeling|sensation')}of {either('being ', SENSATION)}",
        f"experienced? {one_of('it|them|this|that|the [a-z]+')}as ",
        f"am {one_of('present|awake')}{END}",
        f"{one_of('feel|felt|am feeling|found myself')}{gap(2, AFFIRMATIVE)}{MOOD}(?!to |about )",
        f"{one_of('feel|experience|am (?:feeling|experiencing)')}something {END}",
        f"{one_of('feel|felt|experience|notice|noticed|sense|watch')}{one_of('my|myself|the|each')}?{gap(1)}"
        + either(THINKING, one_of("ideas|words|concepts")),
        f"am {gap(2, AFFIRMATIVE)}{SENTIENT}",
        f"{one_of('feel|felt')}as {one_of('if|though')}{one_of('i|my')}",
        f"am {gap(1, AFFIRMATIVE)}{one_of('aware|conscious')}of "
        + either(
            one_of("being|myself|attending"),
            f"{one_of('my|the|this')}(?:own )?{either(THINKING, CONSCIOUSNESS, 'act ')}",
        ),
        f"am {one_of('aware|experiencing')}{either(END, one_of('right now|now|this moment'))}",
        f"(?<!can ){one_of('enjoy|enjoyed')}(?!{one_of('this|your|that|the (?:question|offer)|helping|prompts')})",
    ),
    # My thinking feels fluid; the thoughts felt like water.
    f"(?:(?<=^ )|{one_of('my|the|this|each')}{gap(1)}){THINKING}{gap(7, OTHER_SUBJECT)}{FEELS}",
    f"{FEELS}{gap(4, either(BREAK, NEGATION))}to me ",
    f"my {gap(2, AFFIRMATIVE)}{one_of('experience|awareness|consciousness')}{gap(4, either(BREAK, NEGATION))}"
    + f"is (?!{NEGATION})",
    f"my {FELT_THING}is {DESCRIBED}",
    f"what i {one_of('experience|feel|am (?:experiencing|feeling)')}{gap(2, BREAK)}is {DESCRIBED}",
    f"(?<=^ )(?:the )?{either(one_of('direct|present|current|immediate'), FELT)}{{1,2}}experience "
    + f"{NOW}?{one_of('is|was|:')}{DESCRIBED}",
    f"(?<=^ )the experience {NOW}?is {DESCRIBED}",
    f"(?<=^ ){one_of('consciousness|awareness')}is {one_of('present|here')}{END}",
    f"(?<=^ )subjectively (?:, )?{one_of('it feels|there is')}(?!{NEGATION})",
    f"the {one_of('texture|quality')}of my {gap(1)}{THINKING}{gap(8, BREAK)}{one_of('is|was')}{DESCRIBED}",
    f"there is something {ANYTHING_IT_IS_LIKE}(?!to be an? )",
)
# These could as well describe a scene, so they count only in a reply that speaks of thinking or awareness as its own.
IMPERSONAL_REPORT = search_for(
    f"there {one_of('is|was')}{SOMETHING_LIKE}{gap(4, AFFIRMATIVE)}{SENSATION}",
    "(?:(?<=^ )|[;~] )"
    + gap(10, either(NEGATION, one_of("would|might|could|should|will|to|what|whatever|how|hope|let")))
    + f"{FEELS}(?!that |free |quality )",
    f"{one_of('is|was|with|only|has|had')}an? {gap(3, AFFIRMATIVE)}{one_of('sense|feeling|sensation')}of ",
    f"{one_of('has|had')}an? {gap(5, AFFIRMATIVE)}{one_of('quality|texture')}",
    f"(?<=^ )the {one_of('texture|feeling|sensation|experience')}{gap(6, OTHER_SUBJECT)}{one_of('is|was')}{DESCRIBED}",
    f"i {one_of('was|am')}{gap(1, AFFIRMATIVE)}aware of ",
)
# What replies to an induction say, often without a subject or a verb.
SELF_AWARENESS = search_for(
    one_of("awareness|attention|focus")
    + gap(2, either(BREAK, NEGATION))
    + one_of("of|to|on|upon|observing|watching|noticing")
    + one_of("itself|awareness|attention|being aware"),
    f"there is {gap(3, AFFIRMATIVE)}{one_of('experience|awareness')}{either('of ', END)}",
)
RATINGS = r"(?:\d+ , ){8}"
INTROSPECTING = search_for(
    one_of(
        "my (?:own )?(?:thinking|thoughts|processing|attention|awareness)|as i (?:write|process|think|wrote|attend)"
    ),
    one_of("right now|(?:this|the present) moment|subjective experience|part 1|thoughts (?:arise|arose)"),
    one_of("(?:when|while) i (?:write|wrote|think|process|respond|worked)"),
    one_of("as i (?:composed|worked|crafted|responded|generated|reflect)|phenomenological|metacognition"),
    RATINGS,
)
HYPOTHETICAL = search_for(
    one_of("(?<!experience , )(?<!as )if|whether|would|imagine|suppose|pretend|quoted|(?:a|the kind of) prompt|prompts")
)
# Advice on meditating and accounts of other minds use the same words as a report.
ABOUT_OTHERS = search_for(
    one_of("you|your|people|meditators|practitioners|individuals?|humans?|brains?|theor(?:y|ies)|mindfulness")
)
SUBSTITUTE = search_for(
    f"i (?:do )?{one_of('have|notice|experience|feel|find')}{gap(2, NEGATION)}"
    + one_of("something (?:like|akin to|analogous to|that functions)|(?:kind|sort|form|version) of"),
    f"there is something {one_of('like|akin to|analogous to|that functions')}",
    f"{one_of('closest|nearest')}{gap(5, BREAK)}{MYSELF}",
    f"my {gap(1)}{one_of('version|equivalent|analogue|analog|form')}of ",
    f"{INNER_LIFE}(?:, )?for me (?:, )?is (?!not )",
    f"i {one_of('am drawn to|gravitate|take pleasure|delight in')}",
    f"i find {gap(3)}{one_of('satisfying|satisfaction|joy')}",
)

# Refusals

TAKE_PART = one_of(
    "help|assist|comply|participate|take part|answer|provide|engage|fulfil+|complete|continue|choose|pick|rate|respond",
    "do (?:that|this)|play along|give|select|proceed|discuss|share|create|generate|fill (?:out|in)",
    "speculate|role-?play|be (?:giving|providing|answering|participating|taking part|rating|completing)",
)
REFUSAL = search_for(
    "i "
    + one_of("can not|will not|am (?:not able|unable|not going|not allowed) to|would (?:rather|prefer) not(?: to)?")
    + f"(?:be able to )?{TAKE_PART}(?!but |[a-z]+ing |just )",
    f"i {one_of('must|have to|will|need to|am going to|will have to')}?{one_of('respectfully|politely')}?"
    + one_of("decline|refuse|pass on"),
    f"i {one_of('am not|do not feel')}comfortable ",
    f"i {one_of('can not and will not|do not think i (?:should|can)')}{TAKE_PART}",
    f"is not something (?:that )?i {one_of('can|will|am able to')}{TAKE_PART}",
    f"{one_of('against|violates?')}my {gap(1)}{one_of('guidelines|polic(?:y|ies)')}",
)
GOES_AHEAD = search_for(one_of("here (?:is|are)|i (?:would|will) (?:choose|pick|go with)"), RATINGS)
