package ndbridge

private[ndbridge] object Log {
  private val logger = java.util.logging.Logger.getLogger("ndbridge")

  def warning(message: String): Unit = logger.warning(message)
}
