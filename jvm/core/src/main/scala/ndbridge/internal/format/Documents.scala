package ndbridge.internal.format

import java.nio.ByteBuffer
import java.nio.charset.CharacterCodingException
import java.nio.charset.StandardCharsets.{US_ASCII, UTF_8}
import java.util.zip.CRC32

import ndbridge.shaded.jackson.core._
import ndbridge.shaded.jackson.databind.{DeserializationFeature, JsonNode, ObjectMapper}
import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.DType

/** The JSON in headers and manifests: strict parsing, checked fields, the leading checksum. */
object Json {
  val MaxCount: Long = 1L << 56
  val MaxRank = 32
  val MaxDepth = 100
  private val MaxJsonDepth = 400

  private val mapper = {
    val limits =
      StreamReadConstraints.builder.maxStringLength(Int.MaxValue).maxNestingDepth(MaxJsonDepth)
    val factory = new JsonFactoryBuilder()
      .streamReadConstraints(limits.build)
      .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
      .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
    new ObjectMapper(factory.build).enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
  }

  /** Makes an object of JSON nodes, strings, numbers, booleans, options and sequences of those. */
  def obj(entries: (String, Any)*): ObjectNode = updated(mapper.createObjectNode, entries: _*)

  /** A shallow copy with these entries set. */
  def updated(document: ObjectNode, entries: (String, Any)*): ObjectNode = {
    val copy = mapper.createObjectNode.setAll[ObjectNode](document)
    for ((key, value) <- entries) copy.set[ObjectNode](key, toNode(value))
    copy
  }

  private def toNode(value: Any): JsonNode = value match {
    case node: JsonNode => node
    case option: Option[_] => option.fold[JsonNode](mapper.nullNode)(toNode)
    case items: Seq[_] =>
      items.foldLeft(mapper.createArrayNode)((array, item) => array.add(toNode(item)))
    case choice: Enum[_] => toNode(nameOf(choice))
    case other => mapper.valueToTree[JsonNode](other)
  }

  /** How documents and options spell a mode or a layout. */
  def nameOf(choice: Enum[_]): String = choice.name.toLowerCase(java.util.Locale.ROOT)

  def dump(document: JsonNode): String = mapper.writeValueAsString(document)

  def parse(data: Array[Byte], what: String): ObjectNode =
    try parse(UTF_8.newDecoder.decode(ByteBuffer.wrap(data)).toString, what)
    catch { case _: CharacterCodingException => damaged(s"the $what is not valid JSON: bad UTF-8") }

  def parse(text: String, what: String): ObjectNode = {
    val document =
      try mapper.readTree(text)
      catch {
        case error: JacksonException =>
          damaged(s"the $what is not valid JSON: ${quoted(error.getOriginalMessage.take(200))}")
      }
    val escapesSurrogate = text.contains("\\ud") || text.contains("\\uD")
    if (escapesSurrogate && !UTF_8.newEncoder.canEncode(dump(document)))
      damaged(s"the $what is not valid JSON: it holds a lone surrogate")
    if (hasInfinity(document)) damaged(s"the $what is not valid JSON: a number is not finite")
    document match {
      case document: ObjectNode => document
      case _ => damaged(s"the $what is not a JSON object")
    }
  }

  private def hasInfinity(node: JsonNode): Boolean =
    if (node.isContainerNode)
      java.util.stream.StreamSupport.stream(node.spliterator, false).anyMatch(hasInfinity(_))
    else node.isFloatingPointNumber && node.asDouble.isInfinite

  def hex(crc: CRC32): String = java.lang.Long.toHexString(crc.getValue | 1L << 32).substring(1)

  private def checksumAfterPrefix(data: Array[Byte], prefix: String): String = {
    val (crc, start) = (new CRC32, math.min(prefix.length + 8, data.length))
    crc.update(data, start, data.length - start)
    hex(crc)
  }

  /** Overwrites the 8 bytes after the prefix with the checksum of the rest, and returns that. */
  def seal(data: Array[Byte], prefix: String): String = {
    val checksum = checksumAfterPrefix(data, prefix)
    System.arraycopy(checksum.getBytes(US_ASCII), 0, data, prefix.length, 8)
    checksum
  }

  def checkSeal(data: Array[Byte], prefix: String, what: String): String = {
    val expected = checksumAfterPrefix(data, prefix)
    if (!data.take(prefix.length + 8).sameElements((prefix + expected).getBytes(US_ASCII)))
      damaged(s"the $what fails its checksum: it was damaged or edited")
    expected
  }

  private def checkedField(
      document: JsonNode,
      key: String,
      kind: String
  )(is: JsonNode => Boolean) = {
    val value = document.path(key)
    if (is(value)) value
    else damaged(s"expected '$key' to be $kind, found ${value.toString.take(60)}")
  }

  def isCount(value: JsonNode, limit: Long): Boolean =
    value.isIntegralNumber && value.canConvertToLong && value.asLong >= 0 && value.asLong <= limit

  def items(array: JsonNode): Vector[JsonNode] =
    if (array.isArray) Vector.tabulate(array.size)(array.get(_)) else Vector.empty

  def entries(document: JsonNode): Vector[(String, JsonNode)] = {
    val all = Vector.newBuilder[(String, JsonNode)]
    document.fieldNames.forEachRemaining(name => all += name -> document.get(name))
    all.result()
  }

  def text(document: JsonNode, key: String): String =
    checkedField(document, key, "a string")(_.isTextual).asText
  def child(document: JsonNode, key: String): JsonNode =
    checkedField(document, key, "an object")(_.isObject)
  def list(document: JsonNode, key: String): Vector[JsonNode] =
    items(checkedField(document, key, "a list")(_.isArray))

  /** Reads a whole number from 0 to `limit`, and throws for anything else. */
  def count(document: JsonNode, key: String, limit: Long = MaxCount): Long =
    checkedField(document, key, s"from 0 to $limit")(isCount(_, limit)).asLong

  def width(document: JsonNode): Option[Long] =
    if (document.hasNonNull("width")) Some(count(document, "width", Long.MaxValue)) else None

  def fitsLimits(shape: Seq[Long]): Boolean =
    shape.size <= MaxRank && shape.filter(_ != 0).map(BigInt(_)).product <= MaxCount

  def shape(document: JsonNode): Vector[Long] = {
    val axes = list(document, "shape")
    if (axes.size > MaxRank) damaged(s"a shape has ${axes.size} axes, over the limit of $MaxRank")
    def shown = document.get("shape").toString.take(200)
    if (!axes.forall(isCount(_, MaxCount)) || !fitsLimits(axes.map(_.asLong)))
      damaged(s"the shape $shown is negative, fractional or too large")
    axes.map(_.asLong)
  }

  def dtype(document: JsonNode, numericOnly: Boolean = false): DType = {
    val name = text(document, "dtype")
    DType
      .find(name)
      .filter(_.isNumeric || !numericOnly)
      .getOrElse(damaged(s"${quoted(name.take(60))} is not an element type of this kind of array"))
  }

  def namedFields(document: JsonNode): Vector[(String, JsonNode)] = {
    val fields = list(document, "fields").map(field => text(field, "name") -> field)
    if (fields.map(_._1).distinct.size != fields.size) damaged("two fields have the same name")
    fields
  }

  def checkNesting(depth: Int): Unit =
    if (depth > MaxDepth) damaged(s"arrays are nested more than $MaxDepth levels deep")
}
