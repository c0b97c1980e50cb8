package limit

import (
	"math"
	"time"
)

// What holds for every limit.
const (
	// Rounding is how much too long a hint or reset in whole seconds may be.
	Rounding = time.Second
	// IdleTime is how long a limit is remembered after it last held or heard anything.
	IdleTime = time.Minute
	// CalmTime is how long nobody must have been held for a spell of holding to be over.
	CalmTime = 2 * time.Second
	// Lately is how long an admission shows that the server admits anything at all.
	Lately = 2 * time.Minute
	// SureStreak is a run of refusals that chance does not explain.
	SureStreak = 10
	// streakRelief is what an admission takes off a streak. It does not end the streak, since
	// the replies to one burst come back in any order.
	streakRelief = 1.5
)

// Settling.
const (
	// A send counts as admitted once it is settleFactor times as old as a usual refusal or, if
	// refusals vary much, settleSpreads of their usual spread older. It gets settleSlack more.
	// Before any refusal it takes firstSettle.
	settleFactor  = 1.4
	settleSpreads = 5
	settleSlack   = 5 * time.Millisecond
	firstSettle   = 500 * time.Millisecond
	// overlapShare of the fastest reply is how far apart two sends may leave and still
	// arrive in either order. A process can delay one by hiccup, however near the server is.
	overlapShare = 0.25
	hiccup       = 50 * time.Millisecond
	// timingMemory is how many of the latest replies tell how fast the server is.
	timingMemory = 8
	// spreadMemory is shorter, so that the first few refusals show how they vary.
	spreadMemory = 4
)

// Scopes.
const (
	// MaxDepth is how many segments of a route count, its method included.
	MaxDepth = 12
	// manyIDs or manyNames under one parent must show a limit before it is taken to cover
	// the others. Fewer names would hold /search for /repos and /users; more would let more
	// of a registry's packages run into a limit that is known.
	manyIDs, manyNames = 2, 8
	// MaxPrefixes bounds a scope.
	MaxPrefixes = 32
)

// Declared limits.
const (
	// A declared period is stretched by stretchShare, up to mostStretch, because the network
	// bunches requests that left evenly.
	stretchShare = 0.05
	mostStretch  = time.Second
	// lateShare of the stretch is how late a process may use a slot that it has reserved.
	lateShare = 0.8
	// timerSlack is the lateness of a timer that is made up, so that a high rate
	// is reached. More would let a burst through.
	timerSlack = time.Millisecond
	// windowGrain is how many entries record the sends of one period. More would give
	// their room back a little sooner.
	windowGrain = 100
)

// Ledgers.
const (
	// MaxLedgers bounds a quota against a server that states very many.
	MaxLedgers = 8
	// keptPeriods is how long a quota remembers its sends.
	keptPeriods = 4
	// judgedShare of the settling time is when the server is taken to have judged a send.
	judgedShare = 0.6
	// countSlack is how much more than our own count a quota may fall, and still be in step.
	countSlack = 1.05
	// doubtTime is how long a quota or a hint holds nobody, once a reply has contradicted it.
	doubtTime = time.Minute
	// A reset of a second may be any fraction. It is believed once a send has been refused
	// trialTime after the quota was spent, and doubted once mostTrials have been admitted.
	trialTime  = Rounding / 4
	mostTrials = 2
	// A stated reset of up to shortPeriod that is the difference of two rounded times is
	// taken for a period of one second less.
	shortPeriod = 10 * time.Second
	// shortReset is where the rounding of a reset costs more than a forecast risks.
	shortReset = 2 * time.Second
	// A refill is measured over about refillMemory sends, and a second at least. More would be
	// steadier, and slower to follow a change. Less than shortestSpan measures nothing.
	refillMemory = 8
	shortestSpan = 50 * time.Millisecond
	// A full bucket hides how fast it could have refilled, so it is tried hiddenRefill as fast.
	hiddenRefill = 1.6
	// A quota that has been seen fullShare full is no small bucket with a large limit.
	fullShare = 0.75
	// A send may be slow to arrive, so a window gets up to arrivalShare of its period more.
	arrivalShare = 0.1
	// A process need not ask a fleet while the quota has ampleRoom times what it has in flight.
	ampleRoom = 100
	// A time that has been through a store comes back later, and up to retelling is the same time.
	retelling = 100 * time.Millisecond
	// landingTime is how long another process's send may take to be counted by the server.
	landingTime = 200 * time.Millisecond
)

// Quotas of model APIs, whose costs are estimates.
const (
	// margin is how far over its estimate a cost may be, and not be refused. It keeps
	// that share of the unread sends in the bucket, which costs time only once.
	margin = 1.3
	// spareShare of a bucket is kept for the costs that are further off.
	spareShare = 0.05
	// writingTime is how long an answer is taken to draw on a quota of output. Longer would
	// keep more of the bucket unused, and shorter would overdraw it more often.
	writingTime = 40 * time.Second
	// countRounding is how far off a stated count of tokens may be.
	countRounding = 500
	// A reading that fits adds 1 to the trust in a bucket, and one that does not takes distrust.
	mostTrust, distrust = 8, 4
	// The server's count is taken to be from leastScale to mostScale times our estimate.
	leastScale, mostScale = 0.02, 8
	// The scale starts at 1, with the weight of this share of the limit, and is taken over
	// about scaleMemory limits. A burst of over burstShare says nothing of it.
	inputPrior, outputPrior = 0.1, 0.5
	scaleMemory             = 2
	burstShare              = 0.05
)

// The pacer.
const (
	// tolerance is how many scattered refusals start the pacing. Each admission gives back
	// forgiveness of one, so a server that refuses under one in six is not paced.
	tolerance   = 6
	forgiveness = 0.2
	// longStreak refusals in a row are enough with a long hint. A lone caller, who can waste
	// little, needs loneStreak otherwise.
	longStreak, loneStreak = 4, 5

	// usualCycle is the admissions between two refusals that the pace aims at, and probeGain
	// how far over the measured rate it is by then. A longer cycle would waste fewer sends,
	// and find a limit that has risen more slowly. At a slow pace, slowCycle counts as one.
	usualCycle = 16
	probeGain  = 0.06
	slowCycle  = 6 * time.Second
	// A pace that has been borne out is not tested for trustedCycles, or slowCycle if that is less.
	trustedCycles = 2
	// fewAdmissions in a first cycle met a limit that others had spent, and tell a fleet nothing.
	fewAdmissions = 2
	// A fleet reserves the slots of a pace up to paceAhead early, in the order of asking. Less would
	// let new processes overtake those that wait, and more would keep all to a pace that has grown since.
	paceAhead = slowCycle
	// countTime is how far back a fleet's refusals are held against its admissions.
	countTime = time.Second
	// Each test that a fleet passes makes its pace four times as high. Less would keep processes
	// of one call waiting for long after a limit is lifted.
	passedGain = 2 * math.Ln2
	// hastening is how much a pace rises each time that it is shown to be too low.
	hastening = 1.5
	// mostGrowth bounds the logarithm of the pace over the measured rate.
	mostGrowth = 9
	// leastDepth lets a bucket make up for a late timer.
	leastDepth = 1.5
	// A measure includes priorSends at the old rate, and up to pausePays times its pause.
	priorSends, pausePays = 2, 3

	// With no hint, each probe waits pauseGrowth of the time paused so far, and previousShare
	// of the pause before, within these bounds.
	pauseGrowth                 = 0.6
	previousShare               = 1.0 / 3
	leastProbeGap, mostProbeGap = 150 * time.Millisecond, 30 * time.Second
	// slowOpening is what an admission adds to the window after a long pause, while there is
	// no pace yet. A whole window will be refused at the end.
	slowOpening = 0.5

	// If the measured rate halves shedFalls times, slowing down does not help, and the pacer
	// stands aside. One cycle counts for mostFall at most.
	shedFalls = 2
	mostFall  = 0.5
	// Standing aside, each admission adds asideOpening to the window, which runs into a streak
	// if there is a limit after all.
	asideOpening     = 3
	leastAsideWindow = 2

	// ceilingProof is how many refusals must fit a ceiling before it alone does the holding.
	ceilingProof = 2

	// A cold start sends coldSends at once, and then one in each coldGap.
	coldSends = 4
	coldGap   = 250 * time.Millisecond
)

// Hedging.
const (
	// Each call earns hedgeShare of a hedge, so that a slow server's load is not doubled.
	// A key starts with firstHedges, and saves up to mostHedges.
	hedgeShare              = 0.09
	firstHedges, mostHedges = 5, 10
	// A percentile is taken of the last recentAnswers, once there are fewAnswers, and
	// again after each fewAnswers more.
	recentAnswers, fewAnswers = 400, 20
)
