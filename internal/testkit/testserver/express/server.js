// Usage: node server.js PORT CONFIG, where CONFIG is an ExpressConfig in JSON.
'use strict'

const http = require('node:http')
const { pipeline } = require('node:stream')
const express = require('express')
const { rateLimit } = require('express-rate-limit')

const port = Number(process.argv[2])
const config = JSON.parse(process.argv[3])
const log = { Accepted: 0, Refused: 0, Paths: [] }
const app = express()

app.get('/.testserver/log', (req, res) => res.json(log))

app.use(rateLimit({
  limit: config.Limit,
  windowMs: config.Window / 1e6,
  legacyHeaders: config.Headers === 'legacy',
  standardHeaders: config.Headers.startsWith('draft-') && config.Headers,
  validate: { xForwardedForHeader: false, forwardedHeader: false },
  handler (req, res, next, options) {
    log.Refused++
    res.status(options.statusCode).send(options.message)
  },
}))

app.use((req, res, next) => {
  log.Accepted++
  log.Paths.push(req.originalUrl)
  next()
})

function forward (req, res) {
  const upstream = new URL(config.Upstream)
  const path = upstream.pathname.replace(/\/$/, '') + req.originalUrl
  const request = http.request(upstream, { method: req.method, path, headers: req.headers }, (reply) => {
    res.writeHead(reply.statusCode, reply.headers)
    pipeline(reply, res, () => {})
  })
  request.on('error', (err) => res.headersSent ? res.destroy() : res.status(502).send(err.message))
  res.on('close', () => res.writableFinished || request.destroy())
  req.pipe(request)
}

if (config.Upstream) {
  app.use(forward)
} else {
  app.use((req, res) => res.type('text').send('ok\n'))
}

const server = http.createServer(app)
// Node would close idle connections after 5 s, just as a client's wait ends.
server.keepAliveTimeout = 0
server.listen({ host: '127.0.0.1', port, backlog: 4096 }, () => console.log('accepting connections'))
