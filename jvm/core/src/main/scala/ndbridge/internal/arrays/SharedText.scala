package ndbridge.internal.arrays

import java.nio.ByteBuffer
import java.nio.charset.{CharacterCodingException, StandardCharsets}

/** The bytes of a row of text, which many rows may share. Its String is made once. */
final class Phrase(val bytes: Array[Byte]) {
  private var made: String = _ // threads may race on this, since a String is immutable

  /** The bytes as a String, or null if they are not UTF-8. */
  def string: String = {
    if (made == null) made = decoded
    made
  }

  private def decoded = {
    val lenient = new String(bytes, StandardCharsets.UTF_8)
    try
      if (lenient.indexOf(0xfffd) < 0) lenient
      else StandardCharsets.UTF_8.newDecoder.decode(ByteBuffer.wrap(bytes)).toString
    catch { case _: CharacterCodingException => null }
  }
}

/** Text whose rows are `phrases`: those that its int32 `codes` name, or else each in turn. Its
  * offsets and data are made only for those who ask for them.
  */
final class SharedText(
    val content: TextKind,
    private val phrases: Array[Phrase],
    private val codes: Option[Bytes],
    room: Room
) extends Text {
  private val words = codes.flatMap(_.packed).orNull
  override val rows: Long = codes.fold(phrases.length.toLong)(_.size / 4)

  override def phrase(row: Long): Phrase = phrases(
    (if (words != null) words(row.toInt)
     else if (codes.isEmpty) row
     else codes.get.integer(4 * row, 4)).toInt
  )
  override def row(row: Long): Array[Byte] = phrase(row).bytes.clone
  override def length(row: Long): Long = phrase(row).bytes.length.toLong

  lazy val offsets: Bytes = Runs.ofLengths(rows)(length(_))
  lazy val data: Bytes = {
    val out = new BytesBuilder(offsets.long(rows), room)
    Bytes.times(rows) { row =>
      val bytes = phrase(row).bytes
      out.append(bytes, 0, bytes.length)
    }
    out.result()
  }

  override def take(selection: Selection): Text =
    if (selection.rows > SharedText.MaxRows) super.take(selection)
    else new SharedText.Taker(Array(this))(new Array(selection.starts.length), selection)
}

object SharedText {
  val MaxRows: Int = 1 << 30

  object Coded {
    def unapply(text: SharedText): Option[(Array[Phrase], Bytes)] =
      text.codes.map(text.phrases -> _)
  }

  /** Takes each run of a selection from the text that `parts` names, and keeps no other phrase. */
  final class Taker(texts: Array[Text]) {
    private val coded = texts.map(Some(_).collect { case t: SharedText if t.codes.nonEmpty => t })
    private val tables = coded.map(_.map(_.phrases).orNull)
    private val hasCodes = tables.exists(_ != null)
    private lazy val codes = new Elements(
      texts.indices.map(i => coded(i).fold(Bytes.tabulate(texts(i).rows, 4)(_ => 0))(_.codes.get)),
      4,
      1
    )

    def apply(parts: Array[Int], rows: Selection): Text = {
      val found = new Array[Phrase](rows.rows.toInt)
      var run, at = 0
      if (rows.areSingle && hasCodes) while (at < found.length) {
        val count = math.min(Packed.Slab, found.length - at)
        val slab = codes.found(parts, rows.starts, at, count)
        var i = 0
        while (i < count) {
          val table = tables(parts(at + i))
          found(at + i) =
            if (table != null) table(slab(i).toInt)
            else texts(parts(at + i)).phrase(rows.starts(at + i))
          i += 1
        }
        at += count
      }
      else
        while (run < parts.length) {
          var row = rows.starts(run)
          val end = row + rows.lengths(run)
          while (row < end) { found(at) = texts(parts(run)).phrase(row); at += 1; row += 1 }
          run += 1
        }
      new SharedText(texts(0).content, found, None, rows.room)
    }
  }
}
