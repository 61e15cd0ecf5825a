// Links to its neighbours, posts when it is awaited, and forks its feed in the second deal.
import { createPrivateKey } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { generateKeyPairFromSeed } from '@libp2p/crypto/keys'
import { tcp } from '@libp2p/tcp'
import { decode } from '@msgpack/msgpack'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { Board } from './board.js'
import { Player } from './player.js'
import { EPOCH, Group, VERSION, digest, hex, pack, u32 } from './wire.js'

const readHome = (name) => readFileSync(join(process.env.LIGHTBIN_HOME, name))
const privateKey = createPrivateKey(readHome('key.pem'))
const group = new Group(readHome('group.genesis'))
const { addresses } = JSON.parse(readHome('network.json'))
const secret = Buffer.from(privateKey.export({ format: 'jwk' }).d, 'base64url')
const identity = await generateKeyPairFromSeed('Ed25519', secret)
const me = group.members.find(({ key }) => hex(key) === hex(identity.publicKey.raw))

const board = new Board(group)
const player = new Player(group, me)
const firstSeedRound = player.stages + 1
const forkRound = firstSeedRound + 3
const branch = group.id.subarray(0, 8) // The first epoch is anchored at the group id.
const feed = [] // its posts with their rounds, and last the fork
const links = new Set()

function signPost (sequence, round, move) {
  const previous = sequence === 0 ? Buffer.alloc(32) : digest('post', feed[sequence - 1].post)
  const incarnation = 0
  const entry = pack([EPOCH, me.id, incarnation, sequence, previous, round, pack(move)])
  return { round, post: Buffer.concat([entry, group.sign(privateKey, 'post', entry)]) }
}

function play (round) {
  const [move, sequence] = [player.move(round), feed.length]
  if (!move) return
  feed.push(signPost(sequence, round, move))
  console.error(`round ${round}: ${move[0]}`)
  if (round === forkRound) {
    const [kind, objects, grades] = move
    feed.push(signPost(sequence, round, [kind, objects, grades.map((grade) => -grade)]))
    console.error(`round ${round}: the opposite report, at the same place in the feed`)
  }
  links.forEach(sync)
}

function send (link, record) {
  const bytes = pack(record)
  try {
    link.send(Buffer.concat([u32(bytes.length), bytes]))
  } catch {
    // The link is ending. Its reader notices, and may still find a refusal there.
  }
}

/** Asks for what this peer lacks, and offers its own posts that are not sealed yet. */
function sync (link) {
  // Sealing one side of the fork is not enough: both are offered until the proof is sealed.
  const firstUnsealed = Math.min(board.nextRounds[me.id], forkRound)
  const unsealed = board.exposed.has(me.id) ? [] : feed
    .filter(({ round }) => round >= firstUnsealed)
    .map(({ post }) => post)
  // This peer relays nothing, so it calls a flood to have the others route around it.
  send(link, ['board', EPOCH, branch, pack([board.status(), ['flood', board.round], ...unsealed])])
}

function receiveFrame (link, frame) {
  const wasExposed = board.exposed.has(me.id)
  const wantedBefore = new Set(board.wanted())
  for (const message of decode(frame)) board.receive(message)
  for (const { round, moves, missed } of board.advance()) {
    if (missed.includes(me.id)) console.error(`round ${round}: closed without this peer`)
    if (round >= forkRound) continue
    player.learn(round, moves)
    if (round === firstSeedRound) console.error(`first seed: ${hex(player.seeds[0])}`)
    play(round + 1)
  }
  if (board.exposed.has(me.id) && !wasExposed) console.error('exposed: the fork is on the board')
  if (board.wanted().some((hash) => !wantedBefore.has(hash))) sync(link)
}

async function * records (link) {
  let unread = Buffer.alloc(0)
  for await (const chunk of link) {
    unread = Buffer.concat([unread, chunk.subarray()])
    while (unread.length >= 4 && unread.length >= 4 + unread.readUInt32BE()) {
      const end = 4 + unread.readUInt32BE()
      yield decode(unread.subarray(4, end))
      unread = unread.subarray(end)
    }
  }
}

/** Serves one link until it ends, and returns the reason if the other end refused it. */
async function serveLink (member) {
  const [host, port] = addresses[member.name].split(':')
  const connection = await libp2p.dial(multiaddr(`/ip4/${host}/tcp/${port}`))
  let link
  try {
    if (hex(connection.remotePeer.publicKey.raw) !== hex(member.key)) throw new Error('another key')
    link = await connection.newStream(`/lightbin/1/${hex(group.id)}`)
    links.add(link)
    send(link, ['hello', VERSION])
    sync(link)
    for await (const [kind, ...fields] of records(link)) {
      if (kind === 'board' && fields[0] === EPOCH) receiveFrame(link, fields[2])
      else if (kind === 'ping') send(link, ['pong', EPOCH, board.height])
      else if (kind === 'refusal') return fields[0]
    }
  } finally {
    links.delete(link)
    connection.abort(new Error('the link has ended'))
  }
}

async function stayLinked (member) {
  while (true) {
    try {
      const refusal = await serveLink(member)
      if (refusal !== undefined) {
        console.error(`${member.name} refuses the link: ${refusal}`)
        if (board.isOver || board.exposed.has(me.id)) return
      }
    } catch (error) {
      console.error(`no link with ${member.name}: ${error.message}`)
    }
    await sleep(group.gossipDelayMs)
  }
}

const libp2p = await createLibp2p({
  privateKey: identity,
  transports: [tcp()],
  connectionEncrypters: [noise()],
  streamMuxers: [yamux()],
  connectionMonitor: { enabled: false } // It would ping on a second stream, and a link has one.
})
play(0)
const syncing = setInterval(() => links.forEach(sync), group.gossipDelayMs)
await Promise.all(group.neighboursOf(me).map(stayLinked))
clearInterval(syncing)
await libp2p.stop()
