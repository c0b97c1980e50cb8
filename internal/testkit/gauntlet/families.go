package gauntlet

import (
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

// Families returns every family. The last three have plain retry as their yardstick.
func Families() []Family {
	return []Family{
		{Name: "quota", About: "quota headers", draw: func(d dice) scenario { return d.withQuota(d.herd(d.anyRate())) }},
		{Name: "hint", About: "true Retry-After", draw: func(d dice) scenario { return d.withHint(d.herd(d.anyRate()), trueHint) }},
		{Name: "silent", About: "bare 429s", draw: func(d dice) scenario { return d.herd(d.anyRate()) }},
		{Name: "crude-hint", About: "constant Retry-After", draw: crudeHint},
		{Name: "two-limits", About: "short and long windows", draw: twoLimits},
		{Name: "changing", About: "the limit moves", draw: changing},
		{Name: "in-flight", About: "a concurrency limit", draw: concurrency},
		{Name: "replicas", About: "2–8 separate clients", draw: replicas},
		{Name: "one-caller", About: "a sequential script", draw: oneCaller},
		{Name: "punitive", About: "refusals count too", draw: punitive},
		{Name: "tokens", About: "LLM token limits", draw: tokens},
		{Name: "shards", About: "a limit for each backend", draw: shards},
		{Name: "outsider", About: "others use the limit too", draw: withOutsider},
		{Name: "slow-refusals", About: "refusals come late", draw: slowRefusals},
		{Name: "penalty", About: "a refusal shuts the server", draw: penalty},
		{Name: "cold-jobs", About: "8–40 short separate jobs", draw: coldJobs},
		{Name: "live", About: "traffic under the limit", draw: live},
		{Name: "shedding", About: "random refusals", draw: shedding},
		{Name: "blip", About: "brief refusals, deadlines", draw: blip},
		{Name: "overload", About: "excess traffic, deadlines", draw: overload},
	}
}

func crudeHint(d dice) scenario { return d.withHint(d.herd(d.anyRate()), oneSecond, wholePeriod) }

// twoLimits is like 10 a second and 100 a minute. Only the IETF's headers can state both.
func twoLimits(d dice) scenario {
	short, long := d.rate(3, 30, 1), d.rate(1, 1, 15, 30)
	long.algorithm = oneOf(d, allowance.FixedWindow, allowance.SlidingWindow)
	long.limit = int(short.perSecond() * long.period.Seconds() / d.between(2, 6))
	s := d.withAnyHeaders(d.herd(long))
	short.unstated = s.quota != ietf
	s.rules = append(s.rules, short)
	return s
}

// changing is an account whose other user starts or stops halfway through.
func changing(d dice) scenario {
	r, c := d.rate(8, 100, 1, 2), change{seconds(d.between(8, 20)), oneOf(d, 0.25, 0.5, 2, 4)}
	before := r.perSecond() * c.at.Seconds()
	s := d.batch(r, int(before+before*c.factor), r.perSecond()*max(c.factor, 1))
	s.change = c
	return d.withAnyHeaders(s)
}

// concurrency allows 2 to 50 requests at once, which take unequal times.
func concurrency(d dice) scenario {
	limit, usual := int(d.between(2, 50)), d.between(0.5, 5)
	s := d.server(min(int(100*float64(limit)/usual), 1000), atATime(limit))
	s.workers = oneOf(d, s.workers, 3*limit)
	for i := range s.calls {
		s.calls[i].work = seconds(usual * d.between(0.4, 2))
	}
	return d.withHint(s, noHint, oneSecond)
}

// replicas share a limit, and have no store through which to learn of each other.
func replicas(d dice) scenario {
	s := d.herd(d.anyRate())
	s.replicas = min(oneOf(d, 2, 4, 8), s.workers)
	return d.withAnyHeaders(s)
}

// oneCaller could go at three times the limit or more.
func oneCaller(d dice) scenario {
	r := d.rate(20, 100, 10, 30, 60)
	s := d.server(5*r.limit, r)
	s.workers, s.roundTrip = 1, min(s.roundTrip, seconds(1/(3*r.perSecond())))
	clear(s.calls)
	return d.withAnyHeaders(s)
}

// punitive stays shut for as long as a client keeps pushing.
func punitive(d dice) scenario {
	r := d.rate(10, 100, 1, 5, 10)
	r.algorithm, r.punitive = allowance.SlidingWindow, true
	return d.withAnyHeaders(d.herd(r))
}

// tokens limits the requests and the tokens a minute of each of two models.
func tokens(d dice) scenario {
	perMinute := func(n float64) rule {
		return rule{algorithm: allowance.TokenBucket, limit: int(n), burst: int(n), period: time.Minute}
	}
	prompts, size := d.between(40, 300), d.between(300, 4000)
	byRequests, byTokens := perMinute(prompts*d.between(0.7, 10)), perMinute(prompts*size)
	byTokens.tokens = true

	models := []string{"large", "small"}
	s := d.server(len(models)*int(2.6*prompts), byRequests, byTokens)
	s.quota, s.resetMeansFull, s.hint = openAI, true, trueHint
	s.workers = oneOf(d, s.workers, len(models)*int(prompts/2)) // so that a worker keeps to one model
	for i := range s.calls {
		s.calls[i] = call{model: models[i%len(models)], tokens: int(size * d.between(0.1, 3.5)), work: seconds(d.between(1, 12))}
	}
	return s
}

// shards are backends behind a load balancer. Each counts for itself, and states its own quota.
func shards(d dice) scenario {
	n, each := oneOf(d, 2, 4, 8), d.rate(5, 40, 1, 5, 10)
	all := each
	all.limit, all.burst = n*each.limit, n*each.burst
	s := d.herd(all)
	s.backends, s.idealRules, s.rules = n, s.rules, []rule{each}
	return d.withAnyHeaders(s)
}

// withOutsider has another program take 20 to 70% of the limit. The ideal client gets the rest.
func withOutsider(d dice) scenario {
	whole, share := d.rate(20, 200, 1, 5, 10), d.between(0.2, 0.7)
	rest := whole
	rest.limit = int(float64(whole.limit) * (1 - share))
	s := d.herd(rest)
	s.outsiderRate, s.idealRules, s.rules = share*whole.perSecond(), s.rules, []rule{whole}
	return d.withAnyHeaders(s)
}

// slowRefusals come through a gateway that queues the request first.
func slowRefusals(d dice) scenario {
	s, longest := d.herd(d.anyRate()), d.between(0.6, 6)
	s.refusalTakes = func(v visit) time.Duration { return seconds(longest * v.luck.Float64()) }
	return d.withAnyHeaders(s)
}

// penalty shuts the server for 5 to 30 seconds at one request over the limit.
func penalty(d dice) scenario {
	r := d.rate(10, 60, 1, 2)
	r.algorithm = oneOf(d, allowance.FixedWindow, allowance.SlidingWindow)
	s := d.batch(r, int(150*r.perSecond()), r.perSecond())
	s.penalty = seconds(oneOf(d, 5, 10, 30.0))
	return d.withAnyHeaders(s)
}

// coldJobs start within one period, make a few calls each, and share no store.
func coldJobs(d dice) scenario {
	jobs, each := int(d.between(8, 40)), int(d.between(3, 20))
	r := d.limit(max(jobs*each/int(d.between(3, 8)), 4), seconds(oneOf(d, 1, 5, 20.0)))
	s := d.server(jobs*each, r)
	s.replicas, s.workers = jobs, jobs*oneOf(d, 1, each)
	for i := range s.calls {
		s.calls[i].due = r.period * time.Duration(i%jobs) / time.Duration(jobs)
	}
	return d.withAnyHeaders(s)
}

// live runs at 50 to 90% of the limit, and chance sometimes takes it over.
func live(d dice) scenario {
	r := d.rate(10, 100, 1, 5)
	r.burst = max(r.burst, 5)
	return d.withAnyHeaders(d.traffic(1500, r.perSecond()*d.between(0.5, 0.9), r))
}

// shedding refuses 1 to 35% of requests, however slowly they come.
func shedding(d dice) scenario {
	s := d.server(1500)
	s.quirk = lottery(d.between(0.01, 0.35), time.Second)
	s.workers, s.byLatency, s.noIdeal = int(d.between(1, 100)), true, true
	return d.withHint(s, noHint, oneSecond)
}

// blip refuses everything once, for up to 2 seconds, or else a few requests at random.
func blip(d dice) scenario {
	s := d.service(d.between(10, 100))
	s.quirk = oneOf(d, blackout(2*time.Second, seconds(d.between(0.1, 2))), lottery(d.between(0.01, 0.08), time.Second))
	return d.withHint(s, noHint, trueHint)
}

// overload runs at 1.2 to 3 times the limit, so some calls must be lost.
func overload(d dice) scenario {
	r := d.rate(10, 60, 1)
	r.burst = max(r.burst, 5)
	return d.withAnyHeaders(d.service(r.perSecond()*d.between(1.2, 3), r))
}
