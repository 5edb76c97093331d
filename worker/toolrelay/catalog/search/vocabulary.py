"""The English words that search treats apart."""

# The index library's own list has no pronouns and few auxiliaries, and a request is full of them.
STOP_WORDS = """
    i me my myself we our ours us you your yours he him his she her hers its them what which whom whose those
    am were been being have has had having do does did doing would should could can may might must shall
    please also just very really so than too any some about from how when where why here want need
    m s t d ll ve re
"""
# Common in requests for anything, but so rare in a catalog that BM25 would take them for the subject.
FILLERS = """
    hi hello hey thanks kindly help assist tell give provide know like look get find show make use try go let
    information info detail specific current able interested possible sure way good best great now well
    all more most other each both only much many one something anything up out over through after before while because
"""
# Nouns that the stemmer takes for an unrelated word, as it takes "terminal" for "terminate". Their plurals count too.
LOOK_ALIKES = """
    accessibility accountability anime applicant apy author balancer business collectible computer conversation
    customer customs department feedly identity importance installment integral locale production refinance severity
    terminal toggl utility
"""

# Verbs by what they do. One that is mostly a noun, such as "share", is in no list.
READ_VERBS = """
    get list fetch retrieve read show view find search lookup look query describe inspect check display download count
    see know return browse enumerate obtain
"""
REMOVE_VERBS = """
    delete remove erase drop destroy clear wipe purge discard revoke cancel kick detach prune trash invalidate terminate
"""
WRITE_VERBS = """
    create add insert register upload send invite post put patch update change edit modify set rename adjust configure
    replace move increase decrease raise fix append save submit publish assign attach approve accept reject decline deny
    enable disable activate deactivate start stop abort restart reboot pause resume close reopen archive restore merge
    copy clone lock mute pin ban follow subscribe join leave grant pay reset resize revert install deploy dismiss reply
    mark turn void suspend rotate promote upgrade downgrade apply import
"""
READ_OR_WRITE_VERBS = """
    analyze analyse calculate compare compute convert estimate explain export generate predict recommend review suggest
    summarize summarise track translate validate verify
"""
# These may also begin a noun phrase: "deploy keys".
NOUN_LIKE_VERBS = """
    archive ban change clone copy deploy grant import invite lock mark merge patch pin post reply start stop trash
    update upload
"""
QUESTION_WORDS = "who whom whose what which when where why how is are was were did does am any"
# A short query with one of these may ask to read, whatever its first word: "deploy status".
READ_NOUNS = "status history details info log logs date"
# What may stand before a clause's verb, as in "so could you please" and "I would like to".
LEAD_INS = """
    hi hey hello please kindly so and then now also just but ok okay i we you d m s ll let us me
    can could would will should do like want need to help trying try go ahead quickly permanently immediately
"""
# A word before one of these is a verb, as in "freeze the card".
OBJECT_WORDS = """
    a an the this that these those my our his her their its it him them me us all every everyone everything up off out
    down away back
"""
